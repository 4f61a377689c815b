package shim

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// A shell's exit codes.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128
)

// execute runs the command once. The error says why it could not be started.
func (s *step) execute() (int, error) {
	if len(s.command) == 0 {
		return exitNotFound, errors.New("neither the step nor its image has a command")
	}
	command := exec.Command(s.command[0], s.command[1:]...)
	if errors.Is(command.Err, exec.ErrDot) {
		command.Err = nil // The image's PATH asks for it, and a runtime would do the same.
	}
	s.result.reset()
	streams, err := attach(command, s.stdout, s.stderr)
	if err != nil {
		return exitCannotRun, err
	}
	defer streams.drain()
	switch err := s.signals.start(command); {
	case errors.Is(err, errStopped):
		return s.signals.stopCode(), err
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist):
		return exitNotFound, err
	case err != nil:
		return exitCannotRun, err
	}
	defer s.signals.forgetGroup()
	defer command.Process.Release() //nolint:errcheck // It has been reaped.
	code, err := awaitExit(command.Process.Pid, s.reapsAll)
	if s.signals.isStopped() {
		// A shell dies of SIGTERM at once, and the container's end would kill its child in the middle of a checkpoint.
		awaitGroup(command.Process.Pid)
	}
	return code, err
}

func awaitExit(pid int, reapsAll bool) (int, error) {
	awaited := pid
	if reapsAll {
		awaited = -1
	}
	for {
		var status syscall.WaitStatus
		switch ended, err := syscall.Wait4(awaited, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return exitShimFailed, err
		case ended == pid && status.Signaled():
			return exitSignalled + int(status.Signal()), nil
		case ended == pid:
			return status.ExitStatus(), nil
		}
	}
}

// awaitGroup returns when the last process of the group has ended, at the latest with the grace period.
func awaitGroup(group int) {
	for {
		_, err := syscall.Wait4(-group, nil, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
