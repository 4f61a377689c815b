package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// loadInputs gives an end if the command is not to run.
func (r *processRunner) loadInputs(ctx context.Context, plan json.RawMessage) *protocol.StepEnd {
	if plan == nil {
		return nil
	}
	folder, err := os.MkdirTemp(r.work, "inputs-")
	if err != nil {
		return new(unfit(err))
	}
	defer os.RemoveAll(folder) //nolint:errcheck // What is left is only litter.
	switch problem := r.mover.load(ctx, plan, folder); {
	case ctx.Err() != nil:
		stopped := protocol.Report{Interrupted: true, Message: errStopped.Error()}
		return &protocol.StepEnd{ExitCode: exitSignalled + int(syscall.SIGTERM), Message: stopped.Framed()}
	case r.mover.isLost:
		return new(unfit(errors.New("the container that moves its worker's artifacts has ended")))
	case problem != "":
		return &protocol.StepEnd{Reason: protocol.EndNoInputs, Message: shortened(problem, protocol.MaxMessageBytes/4)}
	}
	if err := r.placeInputs(plan, folder); err != nil {
		return new(unfit(err))
	}
	return nil
}

// placeInputs goes from the outermost path in. In a pod of its own each is a mount, which hides what is beneath.
func (r *processRunner) placeInputs(plan json.RawMessage, folder string) error {
	paths, err := pathsIn(plan)
	if err != nil {
		return err
	}
	staged := map[string]string{}
	for i, path := range paths {
		if from := stagedAt(folder, i); exists(from) { // An optional one may be missing.
			staged[filepath.Join("/", path)] = from
		}
	}
	for _, path := range slices.Sorted(maps.Keys(staged)) {
		if err := r.placeInput(staged[path], path); err != nil {
			return fmt.Errorf("a worker cannot put an input at %s: %w", path, err)
		}
	}
	return nil
}

func (r *processRunner) placeInput(from, to string) error {
	// An input around it may have brought a file or a link.
	if err := r.leftovers.clear(to); err != nil {
		return err
	}
	if entries, err := os.ReadDir(to); exists(to) && (err != nil || len(entries) > 0) {
		return errors.New("the container has files of its own there")
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return move(from, to)
}

// move carries a tree to another mount, with its modes, times and links. A folder may be there already.
func move(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	if err := os.Chmod(from, 0o700); err != nil {
		return err
	}
	isOurs := !exists(to)
	if info.IsDir() {
		err = moveFolder(from, to)
	} else {
		err = moveFile(from, to)
	}
	if err != nil || !isOurs {
		return err
	}
	return errors.Join(os.Chtimes(to, time.Time{}, info.ModTime()), os.Chmod(to, info.Mode().Perm()))
}

func moveFolder(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := move(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func moveFile(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	if err := writeFile(to, file, 0o600); err != nil {
		return err
	}
	return os.Remove(from)
}
