package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// podIP is every pod's address, since they share the machine's network.
const podIP = "127.0.0.1"

// supervisor is a pod's kubelet: it runs the containers, and writes their status and logs.
type supervisor struct {
	plan
	folder folder
	// stop ends every container.
	stop context.CancelFunc

	mu     sync.Mutex
	status corev1.PodStatus
	// fault is the first thing that kept the supervisor itself from doing its job.
	fault error
}

// Supervise runs the pod in a folder to its end. The folder's lock is its descriptor 3.
func Supervise(path string) error {
	syscall.CloseOnExec(3)
	s := &supervisor{folder: folder(path)}
	s.status = corev1.PodStatus{
		Phase:     corev1.PodPending,
		StartTime: &metav1.Time{Time: time.Now()},
		PodIP:     podIP,
		HostIP:    podIP,
	}
	// From this status on, nobody starts the pod again.
	s.fault = errors.Join(s.save(), s.folder.read(planFile, &s.plan))
	if s.fault == nil {
		s.runPod()
	}
	if s.fault != nil {
		s.status.Phase, s.status.Reason, s.status.Message = corev1.PodFailed, "StartError", s.fault.Error()
		// With an ID, a container is not taken for one that the cluster kept from starting.
		for i := range s.status.ContainerStatuses {
			s.status.ContainerStatuses[i].ContainerID = "failed to start"
		}
	}
	return s.save()
}

// runPod returns once nothing of the pod runs.
func (s *supervisor) runPod() {
	inits := len(s.Processes) - 1 - s.Companions
	for i, p := range s.Processes {
		statuses := &s.status.ContainerStatuses
		if i < inits {
			statuses = &s.status.InitContainerStatuses
		}
		waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}
		*statuses = append(*statuses, corev1.ContainerStatus{Name: p.Name, State: waiting})
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	var background, containers sync.WaitGroup
	background.Go(func() { s.awaitStop(ctx) })
	if s.initialize(ctx, inits, &background) {
		s.update(func() { s.status.Phase = corev1.PodRunning })
		for i, p := range s.Processes[inits:] {
			containers.Go(func() { s.runContainer(ctx, p, &s.status.ContainerStatuses[i], func() {}) })
		}
		containers.Wait()
	}
	s.stop()
	background.Wait()
	failed := slices.ContainsFunc(s.status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.State.Terminated == nil || status.State.Terminated.ExitCode != 0
	})
	s.status.Phase = corev1.PodSucceeded
	if failed || s.status.Reason != "" {
		s.status.Phase = corev1.PodFailed
	}
}

// initialize runs the init containers in turn, and reports whether the others may start.
func (s *supervisor) initialize(ctx context.Context, count int, sidecars *sync.WaitGroup) bool {
	for i := 0; i < count && ctx.Err() == nil; i++ {
		p, status := s.Processes[i], &s.status.InitContainerStatuses[i]
		if !p.Sidecar {
			if !s.runContainer(ctx, p, status, func() {}) {
				return false
			}
			continue
		}
		running, started := context.WithCancel(ctx)
		sidecars.Go(func() { s.keepRunning(ctx, p, status, started) })
		<-running.Done()
	}
	return ctx.Err() == nil
}

// keepRunning starts a sidecar again whenever it exits, after a wait that doubles.
func (s *supervisor) keepRunning(ctx context.Context, p process, status *corev1.ContainerStatus, started func()) {
	for wait := time.Second; ; wait = min(2*wait, time.Minute) {
		s.runContainer(ctx, p, status, started)
		if !sleep(ctx, wait) {
			return
		}
		s.update(func() { status.LastTerminationState, status.RestartCount = status.State, status.RestartCount+1 })
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return ctx.Err() == nil
}

// awaitStop ends the pod when it is told to, or at its deadline.
func (s *supervisor) awaitStop(ctx context.Context) {
	for sleep(ctx, 2*pollEvery) {
		if overdue := s.Deadline > 0 && time.Since(s.status.StartTime.Time) > s.Deadline; overdue || s.folder.has(stopFile) {
			s.update(func() { s.status.Reason, s.status.Message = "DeadlineExceeded", "the pod was stopped" })
			s.stop()
		}
	}
}

// update changes the status and writes it.
func (s *supervisor) update(change func()) {
	s.mu.Lock()
	change()
	err := s.save()
	s.mu.Unlock()
	s.fail(err)
}

func (s *supervisor) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && s.fault == nil {
		s.fault = err
		s.stop()
	}
}

// save needs the mutex, while containers run.
func (s *supervisor) save() error {
	ready := corev1.ConditionTrue
	unready := func(status corev1.ContainerStatus) bool { return !status.Ready }
	if s.status.Phase != corev1.PodRunning ||
		slices.ContainsFunc(slices.Concat(s.status.InitContainerStatuses, s.status.ContainerStatuses), unready) {
		ready = corev1.ConditionFalse
	}
	s.status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReady, Status: ready},
		{Type: corev1.ContainersReady, Status: ready},
	}
	return s.folder.write(statusFile, s.status)
}

// runContainer reports whether the container exited with 0.
func (s *supervisor) runContainer(ctx context.Context, p process, status *corev1.ContainerStatus, started func()) bool {
	log, err := os.OpenFile(s.folder.logPath(p.Name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	s.fail(err)
	if err != nil {
		return false
	}
	defer log.Close() //nolint:errcheck // Its writes are not buffered.
	exit := &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: metav1.Now()}
	probing, stopProbing := context.WithCancel(ctx)
	var prober sync.WaitGroup
	exit.ExitCode, err = s.execute(ctx, execution{
		process: p, command: p.Command, grace: s.Grace,
		output: func(output io.Reader) { copyWithTimestamps(log, output) },
		started: func() {
			s.update(func() {
				status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: exit.StartedAt}}
				status.Started, status.Ready = new(true), p.Readiness == nil
			})
			started()
			if p.Readiness != nil {
				prober.Go(func() { s.probe(probing, p, func(ready bool) { s.update(func() { status.Ready = ready }) }) })
			}
		},
	})
	stopProbing()
	prober.Wait()
	exit.FinishedAt = metav1.Now()
	if exit.ExitCode != 0 {
		exit.Reason = "Error"
	}
	if err == nil {
		exit.Message, err = s.messageOf(p, exit.ExitCode != 0)
	}
	if err != nil {
		s.fail(fmt.Errorf("container %q: %w", p.Name, err))
		return false
	}
	s.update(func() {
		// An init container that has done its job counts as ready.
		isInit := !p.Sidecar && s.status.Phase == corev1.PodPending
		status.State = corev1.ContainerState{Terminated: exit}
		status.Started = new(false)
		status.Ready = isInit && exit.ExitCode == 0
	})
	return exit.ExitCode == 0
}

// messageOf is a container's termination message, within the kubelet's limits.
func (s *supervisor) messageOf(p process, failed bool) (string, error) {
	const longestMessage, longestExcerpt = 4096, 2048
	message, _, err := readEnd(s.folder.messagePath(p.Name), longestMessage)
	if err != nil || message != "" || !failed || !p.LogAsMessage {
		return message, err
	}
	log, cut, err := readEnd(s.folder.logPath(p.Name), longestExcerpt)
	if _, whole, found := strings.Cut(log, "\n"); cut && found && whole != "" {
		log = whole
	}
	for line := range strings.Lines(log) {
		_, text, _ := strings.Cut(line, " ") // The timestamp goes.
		message += text
	}
	return message, err
}

// readEnd reads a file's last bytes, and reports whether there were more.
func readEnd(path string, most int64) (text string, cut bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", false, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	end, readErr := io.ReadAll(io.NewSectionReader(file, max(0, size-most), most))
	return string(end), size > most, errors.Join(err, readErr, file.Close())
}
