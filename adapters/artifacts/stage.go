package artifacts

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// stage is where an artifact waits until it is whole. It is on the destination's own file system, so that delivery is
// a rename: inside a folder that exists, which may be a mount point, and otherwise beside the destination.
type stage struct {
	// The names below are relative to root.
	root        tree
	destination string
	temporary   string
	// content is what becomes the destination: temporary, or the only entry in it.
	content string
}

func newStage(destination string, earlier []string) (*stage, error) {
	folder, name := filepath.Clean(destination), "."
	parent := filepath.Dir(folder)
	if leavesInput(parent, earlier) {
		return nil, fmt.Errorf("the way to %s leads out of the input that it is in, by a link", destination)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() || leavesInput(folder, earlier) {
		folder, name = parent, filepath.Base(folder)
	}
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	temporary := ".wakeline-" + rand.Text()
	return &stage{root: tree{root}, destination: name, temporary: temporary, content: temporary}, nil
}

// leavesInput reports a name that is spelt as if inside one of the inputs, and cannot be reached within it.
func leavesInput(name string, inputs []string) bool {
	return slices.ContainsFunc(inputs, func(input string) bool {
		within, err := filepath.Rel(input, name)
		if err != nil || !filepath.IsLocal(within) {
			return false
		}
		root, err := os.OpenRoot(input)
		if err != nil {
			return false // It is a file, or was optional and is not there.
		}
		defer discard(root)
		_, err = root.Stat(within)
		return err != nil && !isAbsent(err)
	})
}

func (s *stage) path() string { return filepath.Join(s.root.Name(), s.temporary) }

func (s *stage) clear() error {
	s.content = s.temporary
	return s.root.RemoveAll(s.temporary)
}

func (s *stage) close() {
	_ = s.clear() // What is left is only litter.
	discard(s.root)
}

func (s *stage) write(body io.Reader) error { return s.root.write(s.temporary, fileMode, body) }

func (s *stage) folder() (tree, error) {
	if err := s.root.Mkdir(s.temporary, folderMode); err != nil {
		return tree{}, err
	}
	root, err := s.root.OpenRoot(s.temporary)
	return tree{root}, err
}

// unpack makes an archive's only top-level entry the destination itself, and puts several under it.
func (s *stage) unpack(extract func(tree) error) error {
	into, err := s.folder()
	if err != nil {
		return err
	}
	defer discard(into)
	if err := extract(into); err != nil {
		return err
	}
	entries, err := into.entries(".")
	if err != nil || len(entries) != 1 {
		return err
	}
	only := entries[0]
	s.content = path.Join(s.temporary, only.Name())
	if only.Type() == fs.ModeSymlink {
		return fmt.Errorf("the link %q leads out of the artifact, which holds nothing else", only.Name())
	}
	return nil
}

func (s *stage) deliver() error {
	if err := s.root.merge(s.content, s.destination); err != nil {
		return err
	}
	return s.clear()
}

// setMode does a folder last, since the mode may shut it.
func (s *stage) setMode(mode int, recurse bool) error {
	permissions := fs.FileMode(mode).Perm()
	info, err := s.root.Lstat(s.destination)
	if err != nil {
		return err
	}
	if recurse && info.IsDir() {
		err := s.root.walk(s.destination, func(name string, kind fs.FileMode) error {
			if kind == fs.ModeSymlink {
				return nil
			}
			return s.root.Chmod(name, permissions)
		})
		if err != nil {
			return err
		}
	}
	return s.root.Chmod(s.destination, permissions)
}
