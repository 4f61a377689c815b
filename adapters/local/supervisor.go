package local

import (
	"bufio"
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

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
)

// supervisor is a pod's kubelet: it runs the containers in turn, and writes their status and logs.
type supervisor struct {
	plan
	folder folder
	status corev1.PodStatus
}

// Supervise runs the pod in a folder to its end. The folder's lock is its descriptor 3.
func Supervise(path string) error {
	syscall.CloseOnExec(3)
	runtime.LockOSThread() // Bubblewrap dies with the thread that started it.
	s := &supervisor{folder: folder(path), status: corev1.PodStatus{Phase: corev1.PodPending, StartTime: &metav1.Time{Time: time.Now()}}}
	// From this status on, nobody starts the pod again.
	err := errors.Join(s.save(), s.folder.read(planFile, &s.plan))
	phase := corev1.PodSucceeded
	for i := 0; err == nil && phase == corev1.PodSucceeded && i < len(s.Processes); i++ {
		statuses := &s.status.InitContainerStatuses
		if i == len(s.Processes)-1 {
			statuses, s.status.Phase = &s.status.ContainerStatuses, corev1.PodRunning
		}
		*statuses = append(*statuses, corev1.ContainerStatus{Name: s.Processes[i].Name})
		state := &(*statuses)[len(*statuses)-1].State
		if err = s.run(s.Processes[i], state); err == nil && (state.Terminated.ExitCode != 0 || s.status.Reason != "") {
			phase = corev1.PodFailed
		}
	}
	if s.status.Phase = phase; err != nil {
		s.status.Phase, s.status.Reason, s.status.Message = corev1.PodFailed, "StartError", err.Error()
		s.status.ContainerStatuses = []corev1.ContainerStatus{{Name: spec.MainContainer, ContainerID: "failed to start"}}
	}
	return s.save()
}

func (s *supervisor) save() error { return s.folder.write(statusFile, s.status) }

func (s *supervisor) run(p process, state *corev1.ContainerState) error {
	log, err := os.Create(s.folder.logPath(p.Name))
	if err != nil {
		return err
	}
	defer log.Close() //nolint:errcheck // Its writes are not buffered.
	sandbox, err := s.start(p)
	if err != nil {
		return err
	}
	state.Running = &corev1.ContainerStateRunning{StartedAt: metav1.Now()}
	if err := s.save(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		copyWithTimestamps(log, sandbox.output)
		_ = sandbox.command.Wait() // The exit code is all that matters.
	}()
	s.await(exited, sandbox)

	const longestMessage = 4096
	exit := &corev1.ContainerStateTerminated{
		ExitCode: int32(sandbox.command.ProcessState.ExitCode()), Reason: "Completed",
		StartedAt: state.Running.StartedAt, FinishedAt: metav1.Now(),
	}
	if exit.ExitCode < 0 {
		exit.ExitCode = 128 + int32(syscall.SIGKILL)
	}
	if exit.ExitCode != 0 {
		exit.Reason = "Error"
	}
	message, err := os.Open(s.folder.messagePath(p.Name))
	if err != nil {
		return err
	}
	said, err := io.ReadAll(io.LimitReader(message, longestMessage))
	exit.Message, *state = string(said), corev1.ContainerState{Terminated: exit}
	return errors.Join(err, message.Close())
}

// await sends SIGTERM at a stop or at the deadline, and SIGKILL after the grace period.
func (s *supervisor) await(exited <-chan struct{}, sandbox *sandbox) {
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for killAt := (time.Time{}); ; {
		select {
		case <-exited:
			return
		case now := <-ticker.C:
			overdue := s.Deadline > 0 && now.Sub(s.status.StartTime.Time) > s.Deadline
			if killAt.IsZero() && (overdue || s.folder.has(stopFile)) {
				killAt, s.status.Reason, s.status.Message = now.Add(s.Grace), "DeadlineExceeded", "the pod was stopped"
				sandbox.terminate()
			} else if !killAt.IsZero() && now.After(killAt) {
				_ = sandbox.command.Process.Kill() // It may have just exited.
			}
		}
	}
}

type sandbox struct {
	command *exec.Cmd
	output  io.Reader
	// group is the process group inside. Bubblewrap itself passes no signal on.
	group int
}

func (s *sandbox) terminate() {
	if s.group > 0 {
		_ = syscall.Kill(-s.group, syscall.SIGTERM) // It may have just exited.
	}
}

func (s *supervisor) start(p process) (*sandbox, error) {
	argumentsPath := s.folder.path(p.Name + ".arguments")
	if err := os.WriteFile(argumentsPath, []byte(strings.Join(p.Sandbox, "\x00")+"\x00"), 0o600); err != nil {
		return nil, err
	}
	arguments, err := os.Open(argumentsPath)
	if err != nil {
		return nil, err
	}
	info, infoEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	command := exec.Command(s.Bubblewrap, append([]string{"--args", "3", "--info-fd", "4", "--"}, p.Command...)...)
	command.Env, command.ExtraFiles = []string{}, []*os.File{arguments, infoEnd}
	output, err := command.StdoutPipe()
	if command.Stderr = command.Stdout; err == nil {
		err = command.Start()
	}
	var started struct {
		ChildPID int `json:"child-pid"`
	}
	if err = errors.Join(err, arguments.Close(), infoEnd.Close()); err == nil {
		_ = json.NewDecoder(info).Decode(&started) // If bubblewrap fails first, the log says why.
	}
	return &sandbox{command, output, started.ChildPID}, errors.Join(err, info.Close())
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
		if midLine = errors.Is(err, bufio.ErrBufferFull); err != nil && !midLine {
			return
		}
	}
}
