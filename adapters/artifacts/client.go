// Package artifacts moves artifacts' bytes between a file system and a store: a bucket, HTTP, a folder, or a manifest's
// own text. It streams, so memory does not grow with an artifact's size. It is linked into pods: keep its imports few.
package artifacts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/events"
)

// ErrNotFound says that there is nothing at a location, or no file to save.
var ErrNotFound = errors.New("not found")

// MaxListed is the most keys that List returns. Load and Delete have no such limit.
const MaxListed = 100_000

// Client moves the artifacts of one workflow. Transient failures are retried for about a minute, or until ctx ends.
type Client struct {
	// Secret reads a credential. It may give fs.ErrNotExist for one that is optional.
	Secret func(events.SecretKey) (string, error)
	// Folder is the root of the folder store for this namespace.
	Folder string
	// Owner is the workflow's UID. Save marks objects with it, and Delete removes no others.
	Owner string
	// Scratch is a writable folder, for what cannot be streamed.
	Scratch string
	// Git is checkout.Clone. It is large, so a program that loads no artifacts leaves it out.
	Git Cloner
	// SecretsOnly refuses a bucket that would be entered with this process's own identity, or by a sign-in at an
	// address that a Secret chooses. The service sets it for every location but the operator's.
	SecretsOnly bool
}

// Cloner checks a repository out into a folder that does not exist yet.
type Cloner func(ctx context.Context, source events.Git, secret func(*events.SecretKey) (string, error), folder string) error

// Load puts an artifact at destination, unpacked. An existing folder there is added to. Nothing is put there until
// all has arrived. A key that is no object is loaded as a prefix; ErrNotFound says that it is neither.
// Earlier are the destinations of the step's other inputs, whose links must not carry this one out of them.
func (c Client) Load(ctx context.Context, artifact events.Artifact, destination string, earlier ...string) error {
	return c.attempt("load", artifact.Location, func(t *transfer) error {
		return t.load(ctx, artifact, destination, earlier)
	})
}

// Save packs the file or folder at source and stores it. ErrNotFound says that source does not exist.
// Source may be a descriptor's link in /proc, from another mount namespace: the artifact's path gives it its name.
func (c Client) Save(ctx context.Context, artifact events.Artifact, source string) error {
	_, err := c.SaveAndSum(ctx, artifact, source)
	return err
}

// SaveAndSum is Save, and says what it has stored.
func (c Client) SaveAndSum(ctx context.Context, artifact events.Artifact, source string) (stored Checksum, err error) {
	err = c.attempt("save", artifact.Location, func(t *transfer) (err error) {
		stored, err = t.save(ctx, artifact, source)
		return err
	})
	return stored, err
}

// Open reads an object as it is stored. Its size is -1 if the store does not say. A prefix is ErrNotFound.
func (c Client) Open(ctx context.Context, location events.Location) (body io.ReadCloser, size int64, err error) {
	err = c.attempt("open", location, func(t *transfer) error {
		from, err := t.store(location)
		if err != nil {
			return err
		}
		return retry(ctx, func() (err error) {
			body, size, err = from.open(ctx, location.Key())
			return err
		})
	})
	return body, size, err
}

// List gives the whole keys of the files under a prefix, which is taken as a folder's name. There may be none.
func (c Client) List(ctx context.Context, location events.Location) ([]string, error) {
	keys, err := c.Browse(ctx, location)
	return slices.DeleteFunc(keys, namesFolder), err
}

// Browse is List, and also gives each saved folder that may hold no file, as a key that ends in a slash.
func (c Client) Browse(ctx context.Context, location events.Location) (keys []string, err error) {
	err = c.attempt("list", location, func(t *transfer) error {
		from, err := t.keyedStore(location)
		if err != nil {
			return err
		}
		return from.walk(ctx, prefixOf(location.Key()), func(key string) error {
			if strings.HasSuffix(key, "/") {
				return nil
			}
			if isMarker(key) {
				key, _ = path.Split(key)
			}
			if namesFolder(key) && len(keys) > 0 && keys[len(keys)-1] == key {
				return nil
			}
			if len(keys) == MaxListed {
				return fmt.Errorf("there are more than %d keys", MaxListed)
			}
			keys = append(keys, key)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return keys, nil
}

// Delete removes the object and all under its prefix, as far as Owner saved them: a later workflow of the same name
// writes the same keys. It is no error that there is nothing to remove.
func (c Client) Delete(ctx context.Context, location events.Location) error {
	return c.attempt("delete", location, func(t *transfer) error {
		from, err := t.keyedStore(location)
		key := location.Key()
		switch {
		case err != nil:
			return err
		case path.Join("/", key) == "/":
			return errors.New("the key is empty")
		case c.Owner == "":
			return errors.New("no owner is given")
		}
		if err := from.removeOwned(ctx, key); err != nil {
			return err
		}
		return inParallel(ctx, under(from, prefixOf(key)), from.removeOwned)
	})
}
