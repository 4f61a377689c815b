package artifacts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/wakeline/wakeline/events"
)

func (t *transfer) save(ctx context.Context, artifact events.Artifact, location string) (Checksum, error) {
	stepPath := cmp.Or(artifact.Path, location)
	from, err := openSource(location, stepPath)
	if err != nil {
		return Checksum{}, err
	}
	defer discard(from)
	to, err := t.store(artifact.Location)
	if err != nil {
		return Checksum{}, err
	}
	key, archive := artifact.Key(), archiveOf(artifact)
	_, keyed := to.(keyedStore)
	switch {
	case archive.None != nil && from.info.IsDir() && keyed:
		return saveUnarchived(ctx, to, prefixOf(key), from)
	case archive.None != nil && from.info.IsDir():
		return Checksum{}, fmt.Errorf("%s is a folder, which this store takes only as an archive", stepPath)
	case keyed && namesFolder(key):
		return Checksum{}, errors.New("the key of a file or an archive must not be empty or end in a slash")
	case archive.None != nil:
		return putSummed(ctx, to, key, content{file: io.NewSectionReader(from.file, 0, from.info.Size())})
	case archive.Zip != nil:
		return putSummed(ctx, to, key, content{pack: func(w io.Writer) error { return packZip(w, from) }})
	}
	return putSummed(ctx, to, key, content{pack: func(w io.Writer) error { return packTar(w, from, archive.Tar) }})
}

func archiveOf(artifact events.Artifact) events.Archive {
	if artifact.Archive == nil {
		return events.Archive{}
	}
	return *artifact.Archive
}

func putFile(ctx context.Context, to store, key string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return to.put(ctx, key, content{file: io.NewSectionReader(file, 0, info.Size())})
}

// discard closes what was only read, where a failure loses nothing.
func discard(closer io.Closer) { _ = closer.Close() }

// spool copies a stream to a file that has no name, and so is gone once it is closed.
func spool(scratch string, from io.Reader) (*os.File, int64, error) {
	file, err := os.CreateTemp(scratch, "artifact-")
	if err != nil {
		return nil, 0, err
	}
	unlinked := os.Remove(file.Name())
	size, err := io.Copy(file, from)
	if err := errors.Join(unlinked, err); err != nil {
		discard(file)
		return nil, 0, err
	}
	return file, size, nil
}
