package shim

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// mount is a file system in the container.
type mount struct {
	at string
	// isOwn says that it ends with the pod, and that no other pod sees it.
	isOwn, isReadOnly bool
}

// mounts are in the kernel's order, in which a later one hides an earlier at the same path.
type mounts []mount

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func readMounts(own []string) (mounts, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	var all mounts
	for line := range strings.Lines(string(table)) {
		const pathField, optionsField = 4, 5
		if fields := strings.SplitN(line, " ", optionsField+2); len(fields) > optionsField {
			at := mountEscapes.Replace(fields[pathField])
			isReadOnly := strings.HasPrefix(fields[optionsField], "ro")
			all = append(all, mount{at: at, isOwn: at == "/" || slices.Contains(own, at), isReadOnly: isReadOnly})
		}
	}
	return all, nil
}

func isWithin(inner, outer string) bool {
	return outer == "/" || inner == outer || strings.HasPrefix(inner, outer+"/")
}

// around gives the mount that holds a path which has no links.
func (all mounts) around(path string) (innermost mount) {
	for _, m := range all {
		if isWithin(path, m.at) && len(m.at) >= len(innermost.at) {
			innermost = m
		}
	}
	return innermost
}

func (all mounts) has(path string) bool { return all.around(path).at == path }

// checkOwn refuses a path that is on, or holds, a volume that others may keep files on.
func (all mounts) checkOwn(path string) error {
	around := all.around(path)
	for _, m := range all {
		if !m.isOwn && !m.isReadOnly && (m == around || isWithin(m.at, path)) {
			return fmt.Errorf("%s is on or holds the volume at %s, where a worker removes nothing", path, m.at)
		}
	}
	return nil
}

// withoutLinks follows the links on the way to an absolute path, as far as that exists, but none at its end.
func withoutLinks(path string) string {
	folder, name := filepath.Dir(path), filepath.Base(path)
	if folder == path {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		return filepath.Join(resolved, name)
	}
	return filepath.Join(withoutLinks(folder), name)
}
