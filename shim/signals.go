package shim

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// errStopped says that the container was told to end before its command could start.
var errStopped = errors.New("stopped before the command started")

// signals passes what the container receives on to the command's whole process group.
type signals struct {
	grace    time.Duration
	received chan os.Signal
	// stopped is closed once the container has been told to end. After that nothing starts, and nothing is waited for.
	stopped chan struct{}

	mu        sync.Mutex
	stoppedBy syscall.Signal
	// heardAt is when the last signal came that an image may have as its STOPSIGNAL.
	heardAt time.Time
	// group is zero while no command runs.
	group int
}

// newSignals hears nothing by itself.
func newSignals(grace time.Duration) *signals {
	return &signals{grace: grace, stopped: make(chan struct{})}
}

func listenForSignals(grace time.Duration) *signals {
	s := newSignals(grace)
	s.received = make(chan os.Signal, 32)
	signal.Notify(s.received) // An image may name any signal as its STOPSIGNAL.
	go func() {
		for received := range s.received {
			s.handle(received.(syscall.Signal))
		}
	}()
	return s
}

func (s *signals) close() {
	signal.Stop(s.received)
	close(s.received)
}

func (s *signals) handle(received syscall.Signal) {
	switch received {
	case syscall.SIGCHLD, syscall.SIGURG, syscall.SIGPIPE, syscall.SIGTTIN, syscall.SIGTTOU:
		return // These are about the shim itself.
	case syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT:
		s.noteStop(received)
	case syscall.SIGWINCH, syscall.SIGCONT:
	default:
		s.noteHeard()
	}
	if received == syscall.SIGTERM && s.grace > 0 {
		s.killIn(s.grace)
	}
	s.send(received)
}

func (s *signals) killIn(grace time.Duration) {
	time.AfterFunc(grace, func() { s.send(syscall.SIGKILL) })
}

func (s *signals) noteStop(received syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stoppedBy == 0 {
		s.stoppedBy = received
		adoptOrphans()
		close(s.stopped)
	}
}

func (s *signals) noteHeard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heardAt = time.Now()
}

// haveInterrupted reports whether a command that has just ended may have done so at the kubelet's bidding.
func (s *signals) haveInterrupted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stoppedBy != 0 || time.Since(s.heardAt) < s.grace
}

func (s *signals) send(sent syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.group != 0 {
		_ = syscall.Kill(-s.group, sent) // It may have just ended.
	}
}

// start runs a command that leads a process group, so that no signal falls between the two.
func (s *signals) start(command *exec.Cmd) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stoppedBy != 0 {
		return errStopped
	}
	if err := command.Start(); err != nil {
		return err
	}
	s.group = command.Process.Pid
	return nil
}

func (s *signals) forgetGroup() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.group = 0
}

func (s *signals) isStopped() bool { return s.stopCode() != exitSignalled }

// stopCode is what a shell exits with on the signal that has stopped the container.
func (s *signals) stopCode() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return exitSignalled + int(s.stoppedBy)
}

// pause reports whether the time has passed without the container being told to end.
func (s *signals) pause(duration time.Duration) bool {
	select {
	case <-s.stopped:
	case <-time.After(duration):
	}
	return !s.isStopped()
}
