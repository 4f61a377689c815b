package local

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Bubblewrap's descriptors: its arguments, what it says of the sandbox, and then the sources of mounts.
const (
	argumentsDescriptor = "3"
	infoDescriptor      = "4"
	firstSource         = 5
)

// execution is one command in a container's sandbox.
type execution struct {
	process process
	command []string
	// grace is the time from SIGTERM to SIGKILL.
	grace time.Duration
	// started is called once the command runs, and output then reads what it writes, to the end.
	started func()
	output  func(io.Reader)
}

// execute gives the command's exit code. It stops the command when ctx ends.
func (s *supervisor) execute(ctx context.Context, e execution) (int32, error) {
	runtime.LockOSThread() // Bubblewrap dies with the thread that started it.
	defer runtime.UnlockOSThread()
	box, err := s.start(e.process, e.command)
	if err != nil {
		return 0, err
	}
	e.started()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		e.output(box.output)
		_ = box.command.Wait() // The exit code is all that matters.
	}()
	select {
	case <-exited:
	case <-ctx.Done():
		box.stop(exited, e.grace)
	}
	if code := box.command.ProcessState.ExitCode(); code >= 0 {
		return int32(code), nil
	}
	return 128 + int32(syscall.SIGKILL), nil
}

type sandbox struct {
	command *exec.Cmd
	output  io.Reader
	// group is the process group inside. Bubblewrap itself passes no signal on.
	group int
}

// stop sends SIGTERM, and SIGKILL after the grace period.
func (s *sandbox) stop(exited <-chan struct{}, grace time.Duration) {
	killer := time.AfterFunc(grace, func() { _ = s.command.Process.Kill() }) // It may have just exited.
	defer killer.Stop()
	for !s.terminate() {
		select {
		case <-exited:
			return
		case <-time.After(pollEvery):
		}
	}
	<-exited
}

// terminate reports false while the sandbox is still being set up, when a signal would be lost.
func (s *sandbox) terminate() bool {
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", s.group))
	return s.group > 0 && (err != nil || len(children) > 0) && syscall.Kill(-s.group, syscall.SIGTERM) == nil
}

func (s *supervisor) start(p process, command []string) (*sandbox, error) {
	info, infoEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	files := []*os.File{nil, infoEnd}
	closeFiles := func() {
		for _, file := range files {
			_ = file.Close() // They were only opened to be handed on.
		}
	}
	defer info.Close() //nolint:errcheck // It is only read.
	files[0], err = s.argumentsFile(p)
	for i := 0; err == nil && i < len(p.Sources); i++ {
		var source *os.File
		source, err = p.Sources[i].open()
		files = append(files, source)
	}
	commandLine := append([]string{"--args", argumentsDescriptor, "--info-fd", infoDescriptor, "--"}, command...)
	box := &sandbox{command: exec.Command(s.Bubblewrap, commandLine...)}
	box.command.Env, box.command.ExtraFiles = []string{}, files
	if err == nil {
		box.output, err = box.command.StdoutPipe()
	}
	box.command.Stderr = box.command.Stdout
	if err == nil {
		err = box.command.Start()
	}
	closeFiles()
	if err != nil {
		return nil, err
	}
	var started struct {
		ChildPID int `json:"child-pid"`
	}
	_ = json.NewDecoder(info).Decode(&started) // If bubblewrap fails first, the log says why.
	box.group = started.ChildPID
	return box, nil
}

func (s *supervisor) argumentsFile(p process) (*os.File, error) {
	path := s.folder.path(p.Name + ".arguments")
	if err := os.WriteFile(path, []byte(strings.Join(p.Sandbox, "\x00")+"\x00"), 0o600); err != nil {
		return nil, err
	}
	return os.Open(path)
}

// copyWithTimestamps writes a log as the kubelet serves it. It reads on after a failed write, so that a
// full disk does not block the step.
func copyWithTimestamps(log io.Writer, output io.Reader) {
	reader := bufio.NewReaderSize(output, 64<<10)
	for midLine := false; ; {
		piece, err := reader.ReadSlice('\n')
		if len(piece) > 0 && midLine {
			_, _ = log.Write(piece)
		} else if len(piece) > 0 {
			_, _ = fmt.Fprintf(log, "%s %s", time.Now().UTC().Format(time.RFC3339Nano), piece)
		}
		midLine = errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !midLine {
			return
		}
	}
}
