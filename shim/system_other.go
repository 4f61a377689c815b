//go:build !linux

package shim

import (
	"errors"
	"io"
	"os"
	"os/exec"
)

// Pods run on Linux alone. These let the CLI, which holds the shim, be built for other systems.

func adoptOrphans() {}

func isTerminal(*os.File) bool { return false }

func (*streams) attachTerminal(*exec.Cmd, io.Writer, io.Writer) error { return errors.ErrUnsupported }
