package artifacts

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// records holds the folder store's own files: the owners, the lock, and objects that are not whole yet.
const records = ".wakeline"

// folderStore keeps each object as the file that its key names.
type folderStore struct{ root, owner string }

func (t *transfer) folderStore() (keyedStore, error) {
	if t.Folder == "" {
		return nil, errors.New("there is no folder store here")
	}
	return folderStore{root: t.Folder, owner: t.Owner}, nil
}

// at calls do with the store's root and the key's file name.
func (f folderStore) at(key string, do func(root tree, name string) error) error {
	name, err := entryName(key)
	if top, _, _ := strings.Cut(name, "/"); err != nil || top == records {
		return fmt.Errorf("the key %q leads out of the store", key)
	}
	root, err := os.OpenRoot(f.root)
	if err != nil {
		return err
	}
	defer discard(root)
	return do(tree{root}, name)
}

func (f folderStore) open(_ context.Context, key string) (body io.ReadCloser, size int64, err error) {
	err = f.at(key, func(root tree, name string) error {
		// Without O_NONBLOCK, a pipe that a step left here would hold its reader for ever.
		file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		info, err := file.Stat()
		if err != nil || !info.Mode().IsRegular() {
			discard(file)
			return cmp.Or(err, ErrNotFound)
		}
		body, size = file, info.Size()
		return nil
	})
	if isAbsent(err) {
		err = ErrNotFound
	}
	return body, size, err
}

func (f folderStore) put(ctx context.Context, key string, from content) error {
	if err := os.MkdirAll(f.root, folderMode); err != nil {
		return err
	}
	return f.at(key, func(root tree, name string) error {
		body := from.reader()
		defer discard(body)
		defer context.AfterFunc(ctx, func() { discard(body) })()
		partial := path.Join(records, "partial", rand.Text())
		defer func() { _ = root.Remove(partial) }() // It is there only after a failure.
		if err := root.write(partial, fileMode, body); err != nil {
			return err
		}
		// The bytes come before the name, so that a crash leaves no key with half an object.
		if err := root.sync(partial); err != nil {
			return err
		}
		err := locked(root, func() error {
			if err := root.write(ownerFile(name), fileMode, strings.NewReader(f.owner)); err != nil {
				return err
			}
			return root.create(name, func() error { return root.Rename(partial, name) })
		})
		if err != nil {
			return err
		}
		return errors.Join(root.syncUpFrom(ownerFile(name)), root.syncUpFrom(path.Dir(name)))
	})
}

func (f folderStore) walk(_ context.Context, prefix string, visit func(string) error) error {
	var keys []string
	err := f.at(prefix, func(root tree, folder string) error {
		if info, err := root.Stat(folder); err != nil || !info.IsDir() {
			return err
		}
		return root.walk(folder, func(name string, kind fs.FileMode) error {
			if kind.IsRegular() && !strings.HasPrefix(name, records+"/") {
				keys = append(keys, prefix+strings.TrimPrefix(name, folder+"/"))
			}
			return nil
		})
	})
	// A folder that vanished midway must not pass for the end of the listing.
	if err != nil && (len(keys) > 0 || !isAbsent(err)) {
		return err
	}
	slices.Sort(keys)
	for _, key := range keys {
		if err := visit(key); err != nil {
			return err
		}
	}
	return nil
}

func (f folderStore) removeOwned(_ context.Context, key string) error {
	err := f.at(key, func(root tree, name string) error {
		return locked(root, func() error {
			if owner, err := root.ReadFile(ownerFile(name)); err != nil || string(owner) != f.owner {
				return err
			}
			if info, err := root.Lstat(name); err == nil && !info.IsDir() {
				if err := root.Remove(name); err != nil {
					return err
				}
			}
			// Removing a folder fails once it is not empty.
			for folder := path.Dir(name); folder != "." && root.Remove(folder) == nil; {
				folder = path.Dir(folder)
			}
			return root.Remove(ownerFile(name))
		})
	})
	if isAbsent(err) {
		return nil
	}
	return err
}

func ownerFile(name string) string {
	return fmt.Sprintf("%s/owners/%x", records, sha256.Sum256([]byte(name)))
}

// locked changes an object and its owner as one, across processes.
func locked(root tree, do func() error) error {
	lock, err := root.Open(records)
	if err != nil {
		return err
	}
	defer discard(lock)
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock the store: %w", err)
	}
	return do()
}
