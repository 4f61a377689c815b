package artifacts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/wakeline/wakeline/events"
)

func (t *transfer) save(ctx context.Context, artifact events.Artifact, source string) error {
	source, err := filepath.Abs(source)
	if err != nil {
		return err
	}
	info, err := os.Stat(source)
	switch {
	case isAbsent(err):
		return fmt.Errorf("%s: %w", source, ErrNotFound)
	case err != nil:
		return err
	case !info.IsDir() && !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder", source)
	}
	to, err := t.store(artifact.Location)
	if err != nil {
		return err
	}
	key, archive := artifact.Key(), archiveOf(artifact)
	_, keyed := to.(keyedStore)
	switch {
	case archive.None != nil && info.IsDir() && keyed:
		return saveFiles(ctx, to, prefixOf(key), source)
	case archive.None != nil && info.IsDir():
		return fmt.Errorf("%s is a folder, which this store takes only as an archive", source)
	case keyed && namesFolder(key):
		return errors.New("the key of a file or an archive must not be empty or end in a slash")
	case archive.None != nil:
		return saveFile(ctx, to, key, source)
	case archive.Zip != nil:
		return to.put(ctx, key, content{pack: func(w io.Writer) error { return packZip(w, source) }})
	}
	return to.put(ctx, key, content{pack: func(w io.Writer) error { return packTar(w, source, archive.Tar) }})
}

func archiveOf(artifact events.Artifact) events.Archive {
	if artifact.Archive == nil {
		return events.Archive{}
	}
	return *artifact.Archive
}

// saveFiles leaves out links and empty folders, which a bucket cannot hold.
func saveFiles(ctx context.Context, to store, prefix, folder string) error {
	files := func(_ context.Context, visit func(string) error) error {
		return walkSource(folder, func(file sourceEntry) error {
			if !file.Mode().IsRegular() {
				return nil
			}
			return visit(file.relative)
		})
	}
	return inParallel(ctx, files, func(ctx context.Context, name string) error {
		return saveFile(ctx, to, prefix+name, filepath.Join(folder, name))
	})
}

func saveFile(ctx context.Context, to store, key, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer discard(file)
	return putFile(ctx, to, key, file)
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
