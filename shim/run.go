package shim

import (
	"cmp"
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

// A shell's exit codes.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128
)

// step is the user's command in one container.
type step struct {
	protocol.Instructions
	command        []string
	stdout, stderr io.Writer
	result         tail
	signals        chan os.Signal
	// stoppedBy is the signal that asked the container to end. After it, nothing starts and nothing is waited for.
	stoppedBy syscall.Signal
}

// Run runs the step's command, reports its outputs, and gives the code to exit with: the command's own.
func Run(instructions protocol.Instructions, command []string, stdout io.Writer, save Saver) int {
	s := &step{Instructions: instructions, command: command, stdout: stdout, stderr: os.Stderr, signals: make(chan os.Signal, 8)}
	signal.Notify(s.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(s.signals)
	if s.CaptureResult {
		s.stdout = io.MultiWriter(&s.result, s.stdout)
	}
	s.keepLog()
	lastProgress, run := s.followProgress(), s.execute
	if s.Member != nil {
		run = s.runMember
	}
	success := protocol.Success{StartedAt: time.Now()}
	code, failure := run()
	if failure != nil {
		complain(failure)
	}
	var err error
	if s.Member == nil || s.Member.Reports {
		success.Message, err = deliver(s.report(failure, lastProgress(), save), s.Instructions)
	} else if failure != nil {
		err = os.WriteFile(s.MessagePath, []byte(failure.Error()), 0o666)
	}
	if err != nil {
		complain(err) // Wakeline finds no report, and says so.
	} else if code == 0 && s.stoppedBy == 0 && s.Member == nil && s.UploadURL != "" {
		success.FinishedAt = time.Now()
		announce(success, s.Instructions)
	}
	return code
}

func (s *step) report(failure error, progress string, save Saver) protocol.Report {
	report := readOutputs(s.Instructions)
	report.Progress = progress
	if failure != nil {
		report.Message = failure.Error()
	}
	if s.CaptureResult {
		report.Result = new(s.result.text())
	}
	if save != nil {
		var err error
		if report.Artifacts, err = save(); err != nil {
			complain(err)
			report.Problem = cmp.Or(report.Problem, err.Error())
		}
	}
	return report
}

func (s *step) execute() (int, error) {
	if len(s.command) == 0 {
		return exitNotFound, errors.New("neither the step nor its image has a command")
	}
	process := exec.Command(s.command[0], s.command[1:]...)
	if errors.Is(process.Err, exec.ErrDot) {
		process.Err = nil // The image's PATH asks for it, and a runtime would do the same.
	}
	process.Stdin, process.Stdout, process.Stderr = os.Stdin, s.stdout, s.stderr
	// A process that the step leaves in the background may hold its standard output open.
	process.WaitDelay = 2 * time.Second
	s.result = tail{}
	if err := process.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return exitNotFound, err
	} else if err != nil {
		return exitCannotRun, err
	}
	ended := make(chan error, 1)
	go func() { ended <- process.Wait() }()
	for {
		select {
		case received := <-s.signals:
			s.note(received)
			_ = process.Process.Signal(received) // It may have just exited.
		case <-ended: // The exit status is all that matters.
			if status := process.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return exitSignalled + int(status.Signal()), nil
			}
			return process.ProcessState.ExitCode(), nil
		}
	}
}

func (s *step) note(received os.Signal) {
	if received == syscall.SIGTERM || received == syscall.SIGINT || received == syscall.SIGQUIT {
		s.stoppedBy = received.(syscall.Signal)
	}
}

// pause reports whether the time has passed without the container being told to end.
func (s *step) pause(duration time.Duration) bool {
	for passed := time.After(duration); s.stoppedBy == 0; {
		select {
		case received := <-s.signals:
			s.note(received)
		case <-passed:
			return true
		}
	}
	return false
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
