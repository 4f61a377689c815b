package shim

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// Run runs the step's command, reports its outputs, and gives the code to exit with: the command's own.
func Run(instructions protocol.Instructions, command []string, stdout io.Writer) int {
	var result tail
	if instructions.CaptureResult {
		stdout = io.MultiWriter(&result, stdout)
	}
	code, err := execute(command, stdout)
	report := readOutputs(instructions)
	if err != nil {
		complain(err)
		report.Message = err.Error()
	}
	if instructions.CaptureResult {
		report.Result = new(result.text())
	}
	if err := deliver(report, instructions); err != nil {
		complain(err) // Wakeline finds no report, and says so.
	}
	return code
}

// A shell's exit codes.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128
)

func execute(command []string, stdout io.Writer) (int, error) {
	if len(command) == 0 {
		return exitNotFound, errors.New("neither the step nor its image has a command")
	}
	step := exec.Command(command[0], command[1:]...)
	if errors.Is(step.Err, exec.ErrDot) {
		step.Err = nil // The image's PATH asks for it, and a runtime would do the same.
	}
	step.Stdin, step.Stdout, step.Stderr = os.Stdin, stdout, os.Stderr
	// A process that the step leaves in the background may hold its standard output open.
	step.WaitDelay = 2 * time.Second

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	if err := step.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return exitNotFound, err
	} else if err != nil {
		return exitCannotRun, err
	}
	go func() {
		for received := range signals {
			_ = step.Process.Signal(received) // It may have just exited.
		}
	}()
	_ = step.Wait() // The exit status is all that matters.
	if status := step.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitSignalled + int(status.Signal()), nil
	}
	return step.ProcessState.ExitCode(), nil
}

// tail keeps the end of what is written to it, in bounded memory.
type tail struct{ kept []byte }

func (t *tail) Write(written []byte) (int, error) {
	const needed = protocol.MaxResultBytes + len("\n")
	if t.kept = append(t.kept, written...); len(t.kept) > 2*needed {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-needed:]...)
	}
	return len(written), nil
}

func (t *tail) text() string {
	text := strings.TrimSuffix(string(t.kept), "\n")
	return text[max(0, len(text)-protocol.MaxResultBytes):]
}
