//go:build !linux

package shim

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"time"
)

// Pods run on Linux alone. These let the CLI, which holds the shim, be built for other systems.

func adoptOrphans() {}

// HideFromOthers does nothing here.
func HideFromOthers() error { return nil }

func fileClock() time.Time { return time.Now() }

func changedAt(info fs.FileInfo) time.Time { return info.ModTime() }

func isTerminal(*os.File) bool { return false }

func (*streams) attachTerminal(*exec.Cmd, io.Writer, io.Writer) error { return errors.ErrUnsupported }
