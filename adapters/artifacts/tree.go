package artifacts

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// The modes of what comes with none. A step may run as another user than the one who loaded its inputs.
const (
	fileMode   fs.FileMode = 0o644
	folderMode fs.FileMode = 0o755
)

// tree is a folder that no name or link can lead out of.
type tree struct{ *os.Root }

// entryName drops a leading slash, as tar and unzip do.
func entryName(name string) (string, error) {
	clean := path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(clean) {
		return "", fmt.Errorf("the name %q leads out of the artifact's folder", name)
	}
	return clean, nil
}

// create makes room for an entry only when it must: an archive may leave out folders, or hold a name twice.
func (t tree) create(name string, entry func() error) error {
	err := entry()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = t.MkdirAll(path.Dir(name), folderMode)
	case errors.Is(err, fs.ErrExist):
		err = t.Remove(name)
	default:
		return err
	}
	if err != nil {
		return err
	}
	return entry()
}

// write gives the file mode's permissions whatever the umask, and none of its other bits.
func (t tree) write(name string, mode fs.FileMode, body io.Reader) error {
	var file *os.File
	err := t.create(name, func() (err error) {
		file, err = t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
		return err
	})
	if err != nil {
		return err
	}
	_, err = io.Copy(file, body)
	// A volume that has no modes, such as a mounted bucket, refuses this and is none the worse.
	_ = file.Chmod(mode.Perm())
	return errors.Join(err, file.Close())
}

// sync puts a file or a folder on the disk, unless its volume has no way to.
func (t tree) sync(name string) error {
	file, err := t.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer discard(file)
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// syncUpFrom syncs an entry and each folder above it, any of which may be new. Another process may have removed them.
func (t tree) syncUpFrom(name string) error {
	for ; ; name = path.Dir(name) {
		if err := t.sync(name); err != nil && !isAbsent(err) {
			return err
		}
		if name == "." {
			return nil
		}
	}
}

func (t tree) entries(folder string) ([]fs.DirEntry, error) {
	file, err := t.Open(folder)
	if err != nil {
		return nil, err
	}
	defer discard(file)
	return file.ReadDir(-1)
}

// walk visits all that is inside a folder, each folder after its contents. Unlike fs.WalkDir it takes any name.
func (t tree) walk(folder string, visit func(name string, kind fs.FileMode) error) error {
	entries, err := t.entries(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if entry.IsDir() {
			if err := t.walk(name, visit); err != nil {
				return err
			}
		}
		if err := visit(name, entry.Type()); err != nil {
			return err
		}
	}
	return nil
}

// merge moves an entry, adding to a folder that is there already and replacing a file or a link.
func (t tree) merge(from, to string) error {
	arriving, err := t.Lstat(from)
	if err != nil {
		return err
	}
	present, err := t.Lstat(to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return t.Rename(from, to)
	case err != nil:
		return err
	case present.IsDir() && !arriving.IsDir():
		return fmt.Errorf("%s is a folder, and the artifact has a file for it", filepath.Join(t.Name(), to))
	case !present.IsDir():
		if err := t.Remove(to); err != nil {
			return err
		}
		return t.Rename(from, to)
	}
	entries, err := t.entries(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := t.merge(path.Join(from, entry.Name()), path.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
