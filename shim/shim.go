// Package shim is the helper inside a pod. `install` copies it into a shared volume, and `run` wraps
// the step's command and reports its outputs.
//
// It needs no shell and no root, and writes only to the termination message and its own volume. It dies
// with an OOM-killed step, so nothing but outputs may depend on it.
package shim

import (
	"fmt"
	"os"

	"github.com/wakeline/wakeline/shim/protocol"
)

// exitShimFailed is what env and timeout exit with when the fault is their own.
const exitShimFailed = 125

// Saver stores a step's artifacts once it has ended. It names those that it has stored, even with an error.
type Saver func() (saved []string, err error)

// Main gives the process's exit code. Save is nil in the program that has no artifact stores.
func Main(arguments []string, save Saver) int {
	var err error
	switch {
	case len(arguments) == 1 && arguments[0] == "install":
		err = install(protocol.ImagePath)
	case len(arguments) == 2 && arguments[0] == "install":
		err = install(arguments[1])
	case len(arguments) > 0 && arguments[0] == "run":
		var instructions protocol.Instructions
		if err = Receive(protocol.InstructionsVariable, &instructions); err == nil {
			return Run(instructions, arguments[1:], os.Stdout, save)
		}
	default:
		err = fmt.Errorf("usage: %s install [PROGRAM] | run COMMAND [ARGUMENT]", protocol.ImagePath)
	}
	if err != nil {
		complain(err)
		return exitShimFailed
	}
	return 0
}

func complain(err error) { fmt.Fprintln(os.Stderr, "wakeline-shim:", err) }
