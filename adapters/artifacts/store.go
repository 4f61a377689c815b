package artifacts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/events"
)

// store holds objects. One that is a single object ignores the key.
type store interface {
	// open tries once, since its caller must also start again when the body breaks off.
	open(ctx context.Context, key string) (io.ReadCloser, int64, error)
	// put stores all of the content or nothing.
	put(ctx context.Context, key string, from content) error
}

// keyedStore holds many objects.
type keyedStore interface {
	store
	// walk visits the keys under a prefix. One that ends in a slash stands for a folder.
	walk(ctx context.Context, prefix string, visit func(key string) error) error
	removeOwned(ctx context.Context, key string) error
}

// content is a file, or else an archive of unknown size that each call of pack writes anew.
type content struct {
	file *io.SectionReader
	pack func(io.Writer) error
}

// reader starts from the beginning. Closing it ends the packing.
func (c content) reader() io.ReadCloser {
	if c.file != nil {
		return io.NopCloser(io.NewSectionReader(c.file, 0, c.file.Size()))
	}
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(c.pack(writer)) }()
	return reader
}

func (t *transfer) store(location events.Location) (store, error) {
	switch {
	case location.HTTP != nil:
		return t.httpStore(*location.HTTP)
	case location.Raw != nil:
		return rawStore(location.Raw.Data), nil
	case location.Git != nil:
		return nil, errors.New("a git artifact can only be an input of a pod")
	}
	return t.keyedStore(location)
}

func (t *transfer) keyedStore(location events.Location) (keyedStore, error) {
	switch {
	case location.S3 != nil:
		return t.s3Store(location.S3.S3Bucket)
	case location.GCS != nil:
		return t.gcsStore(location.GCS.GCSBucket)
	case location.Azure != nil:
		return t.azureStore(location.Azure.AzureContainer)
	case location.Folder != nil:
		return t.folderStore()
	case location.IsZero():
		return nil, errors.New("it has no location")
	}
	return nil, errors.New("this kind of store has no keys")
}

// needs names the rights behind a request that a store has denied.
func needs(rights string, isDenied bool, err error) error {
	if !isDenied {
		return err
	}
	return fmt.Errorf("%w (this needs %s)", err, rights)
}

// errNoOwnIdentity follows what a location would have had to name.
var errNoOwnIdentity = errors.New("the service's own identity is only for the operator's repository")

func namesFolder(key string) bool { return key == "" || strings.HasSuffix(key, "/") }

// prefixOf takes a key as a folder's name, so that "a" does not cover "ab".
func prefixOf(key string) string {
	folder := path.Clean(key)
	if folder == "." || folder == "/" {
		return ""
	}
	return folder + "/"
}

// sequence visits keys or files, and stops at the first error.
type sequence[T any] func(ctx context.Context, visit func(T) error) error

func under(from keyedStore, prefix string) sequence[string] {
	return func(ctx context.Context, visit func(string) error) error { return from.walk(ctx, prefix, visit) }
}

// parallelObjects hides the round trips of small objects.
const parallelObjects = 8

func inParallel[T any](ctx context.Context, all sequence[T], do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelObjects + 1)
	group.Go(func() error {
		return all(ctx, func(item T) error {
			group.Go(func() error { return do(ctx, item) })
			return ctx.Err()
		})
	})
	return group.Wait()
}

type rawStore string

func (r rawStore) open(context.Context, string) (io.ReadCloser, int64, error) {
	return io.NopCloser(strings.NewReader(string(r))), int64(len(r)), nil
}

func (rawStore) put(context.Context, string, content) error {
	return errors.New("a raw artifact can only be an input")
}
