package artifacts

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/wakeline/wakeline/events"
)

func (t *transfer) load(ctx context.Context, artifact events.Artifact, destination string, earlier []string) error {
	stage, err := newStage(destination, earlier)
	if err != nil {
		return err
	}
	defer stage.close()
	if artifact.Git != nil {
		err = t.clone(ctx, *artifact.Git, stage)
	} else {
		err = t.fetch(ctx, artifact, stage)
	}
	if err != nil {
		return err
	}
	if err := stage.deliver(); err != nil || artifact.Mode == nil {
		return err
	}
	return stage.setMode(*artifact.Mode, artifact.RecurseMode)
}

func (t *transfer) clone(ctx context.Context, source events.Git, stage *stage) error {
	if t.Git == nil {
		return errors.New("this program cannot check out git repositories")
	}
	return retry(ctx, func() error {
		if err := stage.clear(); err != nil {
			return err
		}
		return t.Git(ctx, source, t.secret, stage.path())
	})
}

func (t *transfer) fetch(ctx context.Context, artifact events.Artifact, stage *stage) error {
	from, err := t.store(artifact.Location)
	if err != nil {
		return err
	}
	keyed, isKeyed := from.(keyedStore)
	if isKeyed && artifact.Key() == "" {
		return errors.New("the key is empty")
	}
	err = read(ctx, from, artifact.Key(), func(body io.Reader) error { return t.receive(body, archiveOf(artifact), stage) })
	if isKeyed && errors.Is(err, ErrNotFound) {
		return loadUnarchived(ctx, keyed, prefixOf(artifact.Key()), stage)
	}
	return err
}

// read starts again if the object breaks off.
func read(ctx context.Context, from store, key string, consume func(io.Reader) error) error {
	return retry(ctx, func() error {
		body, _, err := from.open(ctx, key)
		if err != nil {
			return err
		}
		defer discard(body)
		return consume(body)
	})
}

func (t *transfer) receive(body io.Reader, archive events.Archive, stage *stage) error {
	if err := stage.clear(); err != nil {
		return err
	}
	buffered := bufio.NewReaderSize(body, bufferSize)
	start, err := buffered.Peek(bufferSize)
	switch {
	case err != nil && err != io.EOF:
		return err
	case archive.Zip != nil:
		return stage.unpack(func(into tree) error { return unpackZip(into, buffered, t.Scratch) })
	case archive.Tar != nil || archive.None == nil && isTarball(start):
		return stage.unpack(func(into tree) error { return unpackTar(into, buffered) })
	}
	return stage.write(buffered)
}
