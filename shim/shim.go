// Package shim is the helper inside a pod. `install` copies it into a shared volume, and `run` wraps
// the step's command and reports its outputs.
//
// It needs no shell, no root and no writable path but the termination message. It dies with an
// OOM-killed step, so nothing but outputs may depend on it.
package shim

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/wakeline/wakeline/shim/protocol"
)

// exitShimFailed is what env and timeout exit with when the fault is their own.
const exitShimFailed = 125

// Main gives the process's exit code.
func Main(arguments []string) int {
	var err error
	switch {
	case len(arguments) == 1 && arguments[0] == "install":
		if err = install(); err == nil {
			return 0
		}
	case len(arguments) > 0 && arguments[0] == "run":
		var instructions protocol.Instructions
		if err = json.Unmarshal([]byte(os.Getenv(protocol.InstructionsVariable)), &instructions); err == nil {
			err = os.Unsetenv(protocol.InstructionsVariable)
		}
		if err == nil {
			return Run(instructions, arguments[1:], os.Stdout)
		}
	default:
		err = fmt.Errorf("usage: %s install | run COMMAND [ARGUMENT]", protocol.ImagePath)
	}
	complain(err)
	return exitShimFailed
}

func complain(err error) { fmt.Fprintln(os.Stderr, "wakeline-shim:", err) }
