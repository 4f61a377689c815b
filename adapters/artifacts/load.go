package artifacts

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/wakeline/wakeline/events"
)

func (t *transfer) load(ctx context.Context, artifact events.Artifact, destination string) error {
	stage, err := newStage(destination)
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
		return fetchPrefix(ctx, keyed, prefixOf(artifact.Key()), stage)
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

func fetchPrefix(ctx context.Context, from keyedStore, prefix string, stage *stage) error {
	into, err := stage.folder()
	if err != nil {
		return err
	}
	defer discard(into)
	var found atomic.Bool
	err = inParallel(ctx, under(from, prefix), func(ctx context.Context, key string) error {
		found.Store(true)
		name, err := entryName(strings.TrimPrefix(key, prefix))
		if err != nil {
			return err
		}
		if strings.HasSuffix(key, "/") {
			return into.MkdirAll(name, folderMode)
		}
		err = read(ctx, from, key, func(body io.Reader) error { return into.write(name, fileMode, body) })
		if errors.Is(err, ErrNotFound) {
			// Not ErrNotFound: an optional artifact that is partly there is not missing.
			return fmt.Errorf("%q was deleted while its folder was read", key)
		}
		return err
	})
	if err == nil && !found.Load() {
		return ErrNotFound
	}
	return err
}
