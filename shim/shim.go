// Package shim is the helper inside a pod. It has four commands, each for a container of its own:
//
//	install   copies the shim into a shared volume, and writes the script and the pod's key
//	run       is process 1 of a user's container: it runs the command, passes signals on, and reports the outputs
//	save      stores the files that `run` opens for it, or what is left on volumes if `run` is killed
//	work      is process 1 of a worker: it asks Wakeline for step after step, and runs each as `run` would
//
// It needs no shell and no root.
package shim

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/wakeline/wakeline/shim/protocol"
)

// exitShimFailed is what env and timeout exit with when the fault is their own.
const exitShimFailed = 125

// Main gives the process's exit code. Store is nil in the program that has no artifact stores.
func Main(arguments []string, store Store) int {
	// A pod's containers may each run as another user. Argo's steps inherit this mask too, and rely on it to share volumes.
	syscall.Umask(0)
	code, err := dispatch(arguments, store)
	if err != nil {
		complain(err)
		return exitShimFailed
	}
	return code
}

func dispatch(arguments []string, store Store) (code int, err error) {
	usage := fmt.Errorf("usage: %s install VERSION [PROGRAM] | run COMMAND [ARGUMENT]... | save | work", protocol.ImagePath)
	if len(arguments) == 0 {
		return 0, usage
	}
	switch arguments[0] {
	case "install":
		return 0, install(arguments[1:])
	case "run":
		instructions, err := receiveInstructions()
		if err != nil {
			return 0, err
		}
		return Run(instructions, arguments[1:], os.Stdout), nil
	case "save":
		instructions, err := receiveInstructions()
		if err != nil {
			return 0, err
		}
		return 0, Save(instructions, store)
	case "work":
		return workAsProcesses(places{script: protocol.ScriptPath, work: protocol.WorkFolder})
	}
	return 0, usage
}

func receiveInstructions() (instructions protocol.Instructions, err error) {
	if err := Receive(protocol.InstructionsVariable, &instructions); err != nil {
		return instructions, err
	}
	if room, err := strconv.Atoi(os.Getenv(protocol.MessageBytesVariable)); err == nil {
		instructions.MessageBytes = room
	}
	return instructions, os.Unsetenv(protocol.MessageBytesVariable)
}

func complain(err error) { complainTo(os.Stderr, err) }

func complainTo(log io.Writer, err error) { _, _ = fmt.Fprintln(log, "wakeline-shim:", err) }
