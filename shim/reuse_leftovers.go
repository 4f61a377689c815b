package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// mostLinks is how many the kernel follows in a row.
	mostLinks = 40
	// mostAbsent bounds the memory of a worker whose steps each declare other paths.
	mostAbsent = 10_000
)

// leftovers takes away what steps have made at the paths of inputs and outputs, and leaves what the container began
// with. The two are told apart by what was seen there before, or else by when a file was last changed.
type leftovers struct {
	born time.Time
	// own are the mounts, besides the root, where files may be removed.
	own    []string
	mounts mounts
	// original are paths that the container is known to have begun with, and absent some that it is known not to have.
	original, absent map[string]bool
	// last are the paths that the last step declared.
	last []string
}

func newLeftovers(own []string, workingDir string) *leftovers {
	l := &leftovers{born: fileClock(), original: map[string]bool{}, absent: map[string]bool{}}
	for _, path := range own {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
			l.own = append(l.own, resolved)
		}
	}
	// Steps change these folders all the time, and need them.
	needed := []string{workingDir, os.Getenv("HOME"), "/var/tmp"}
	top, _ := os.ReadDir("/") // Without them an empty folder may go.
	for _, entry := range top {
		if entry.IsDir() {
			needed = append(needed, "/"+entry.Name())
		}
	}
	for _, path := range needed {
		for path = withoutLinks(filepath.Clean(path)); exists(path) && !l.original[path]; path = filepath.Dir(path) {
			l.original[path] = true
		}
	}
	return l
}

// pathsIn reads of a transfer.Plan what the shim needs.
func pathsIn(plan json.RawMessage) (paths []string, err error) {
	if plan == nil {
		return nil, nil
	}
	var read struct {
		Artifacts []struct {
			Path string `json:"path"`
		} `json:"artifacts"`
	}
	err = json.Unmarshal(plan, &read)
	for _, artifact := range read.Artifacts {
		paths = append(paths, artifact.Path)
	}
	return paths, err
}

func declaredPaths(task protocol.Task) ([]string, error) {
	paths, err := pathsIn(task.Outputs)
	if err != nil {
		return nil, err
	}
	for _, file := range task.Instructions.Files {
		paths = append(paths, file.Path)
	}
	inputs, err := pathsIn(task.Inputs)
	for _, input := range inputs {
		paths = append(paths, filepath.Join("/", input))
	}
	return paths, err
}

// clearFor gives an error if a step with these paths could find there what an earlier one has left.
func (l *leftovers) clearFor(declared []string) (err error) {
	if len(declared)+len(l.last) == 0 {
		return nil
	}
	l.mounts, err = readMounts(l.own)
	if err != nil {
		return err
	}
	if len(l.absent) > mostAbsent {
		clear(l.absent)
	}
	for _, path := range l.last {
		_ = l.clear(path) // It only frees the disk, unless this step declares it too.
	}
	l.last = declared
	for _, path := range declared {
		if err := l.clear(path); err != nil {
			return err
		}
	}
	return nil
}

func (l *leftovers) clear(declared string) error {
	path, err := filepath.Abs(declared)
	if err != nil {
		return err
	}
	for range mostLinks {
		path = withoutLinks(path)
		if err := l.mounts.checkOwn(path); err != nil {
			return err
		}
		if err := l.remove(path, false); err != nil {
			return err
		}
		l.removeEmptyFoldersAbove(path)
		// A link that is left is the image's, and steps write to where it leads.
		target, _ := os.Readlink(path)
		switch {
		case target == "":
			return nil
		case filepath.IsAbs(target):
			path = filepath.Clean(target)
		default:
			path = filepath.Join(filepath.Dir(path), target)
		}
	}
	return fmt.Errorf("%s: %w", declared, syscall.ELOOP)
}

// removeEmptyFoldersAbove lets each step make them anew, and notes what is missing.
func (l *leftovers) removeEmptyFoldersAbove(path string) {
	for ; !exists(path) || l.absent[path] && syscall.Rmdir(path) == nil; path = filepath.Dir(path) {
		l.absent[path] = !l.original[path]
	}
}

// remove follows no link, and enters no mount that is not the container's own.
func (l *leftovers) remove(path string, isNew bool) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	if m := l.mounts.around(path); !m.isOwn || m.isReadOnly && !info.IsDir() {
		return nil
	}
	isNew = isNew || l.absent[path]
	isChanged := isNew || !changedAt(info).Before(l.born)
	if !isChanged || l.mounts.has(path) {
		l.original[path] = true
	}
	switch {
	case info.IsDir():
		return l.removeFolder(path, info.Mode(), isNew)
	case !isChanged:
		return nil
	case l.original[path]:
		return fmt.Errorf("an earlier step has changed %s, which the container began with", path)
	}
	return os.Remove(path)
}

func (l *leftovers) removeFolder(path string, mode fs.FileMode, isNew bool) error {
	if !l.original[path] && mode.Perm()&0o700 != 0o700 {
		_ = os.Chmod(path, mode|0o700) // What follows says if it was needed.
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := l.remove(filepath.Join(path, entry.Name()), isNew); err != nil {
			return err
		}
	}
	if l.original[path] {
		return nil
	}
	if err := os.Remove(path); !errors.Is(err, syscall.ENOTEMPTY) {
		return err
	}
	l.original[path] = true // What is left in it is.
	return nil
}
