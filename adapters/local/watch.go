package local

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/controller"
)

const (
	// SupervisorName is the name under which Options.Executable must call Supervise.
	SupervisorName = "wakeline-pod"
	// maxRunning keeps a large fan-out from filling the machine with processes. The others stay Pending.
	maxRunning = 64
	pollEvery  = 25 * time.Millisecond
)

type localPod struct {
	folder folder
	// pod is never changed in place, so it can be handed out. told is what the listener last heard.
	pod, told *corev1.Pod
}

// current is the pod with its supervisor's latest status.
func (p *localPod) current() *corev1.Pod {
	latest := *p.pod
	var status corev1.PodStatus
	if p.folder.read(statusFile, &status) == nil {
		latest.Status = status
	}
	return &latest
}

func hasEnded(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// Watch starts and removes pods, and tells listener of them, until ctx ends.
func (r *Runner) Watch(ctx context.Context, listener controller.PodListener) error {
	for {
		var again <-chan time.Time
		if r.tend(listener) {
			again = time.After(pollEvery)
		}
		select {
		case <-ctx.Done():
			r.tend(listener) // What has just been deleted goes now, not at the next start.
			return nil
		case <-r.wake:
		case <-again:
		}
	}
}

// tend reports whether any pod is still unfinished.
func (r *Runner) tend(listener controller.PodListener) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	running := 0
	r.unfinished = slices.DeleteFunc(r.unfinished, func(p *localPod) bool {
		if running >= maxRunning && p.pod.Status.StartTime == nil && p.pod.DeletionTimestamp == nil {
			return false
		}
		supervised := r.supervise(p)
		listener.PodChanged(p.told, p.pod)
		p.told = p.pod
		if supervised {
			running++
		} else if p.pod.DeletionTimestamp != nil && p.folder.remove() == nil {
			delete(r.pods, types.NamespacedName{Namespace: p.pod.Namespace, Name: p.pod.Name})
			listener.PodRemoved(p.pod)
		}
		return !supervised
	})
	return len(r.unfinished) > 0
}

// supervise reads the pod's status, starts it if it never was, and reports whether it has a supervisor.
func (r *Runner) supervise(p *localPod) bool {
	// The lock comes first: a status that is read after its supervisor has gone is the last.
	lock, err := p.folder.lock()
	p.pod = p.current()
	if err != nil {
		return errors.Is(err, syscall.EWOULDBLOCK)
	}
	defer lock.Close() //nolint:errcheck // The supervisor has its own copy.
	switch {
	case hasEnded(p.pod) || p.pod.DeletionTimestamp != nil:
		return false
	case p.pod.Status.StartTime != nil:
		p.fail("NodeLost", "the pod's supervisor was killed, or the machine was restarted")
		return false
	}
	supervisor := &exec.Cmd{
		Path: r.Executable, Args: []string{SupervisorName, string(p.folder)}, Env: []string{},
		ExtraFiles: []*os.File{lock}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := supervisor.Start(); err != nil {
		p.fail("StartError", err.Error())
		return false
	}
	go func() {
		_ = supervisor.Wait() // Its status file says how it went.
		r.poke()
	}()
	return true
}

func (p *localPod) fail(reason, message string) {
	failed := *p.pod
	failed.Status.Phase, failed.Status.Reason, failed.Status.Message = corev1.PodFailed, reason, message
	p.pod = &failed
	_ = p.folder.write(statusFile, failed.Status) // If it cannot be written, the next start finds the same.
}
