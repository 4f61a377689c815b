package local

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// folder is all that there is of a pod: the runner and the supervisor talk through it.
type folder string

// The runner writes the pod, the plan and the stop. The supervisor writes the status and the logs, and
// holds the lock as long as it lives.
const (
	podFile    = "pod.json"
	planFile   = "plan.json"
	stopFile   = "stop"
	statusFile = "status.json"
	lockFile   = "lock"
	// identityFile has the token that a worker was given.
	identityFile = "identity.json"
)

func (f folder) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

func (f folder) logPath(container string) string     { return f.path(container + ".log") }
func (f folder) messagePath(container string) string { return f.path(container + ".message") }

func (f folder) has(name string) bool {
	_, err := os.Stat(f.path(name))
	return err == nil
}

func (f folder) read(name string, into any) error {
	encoded, err := os.ReadFile(f.path(name))
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

// write replaces a file in one step, so that no reader sees half of it.
func (f folder) write(name string, value any) error {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = os.WriteFile(f.path(name+".new"), encoded, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(f.path(name+".new"), f.path(name))
}

// lock gives the locked file, or an error if a supervisor is alive.
func (f folder) lock() (*os.File, error) {
	file, err := os.OpenFile(f.path(lockFile), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// remove also gets through the read-only folders that a step may have left.
func (f folder) remove() error {
	// Without these, what is left is never taken for a pod or a claim.
	_, _ = os.Remove(f.path(podFile)), os.Remove(f.path(objectFile))
	_ = filepath.WalkDir(string(f), func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(string(f))
}
