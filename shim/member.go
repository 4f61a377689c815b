package shim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// The members of a containerSet each have a file in a shared folder. It is locked while its member runs,
// and then holds the exit code. The kernel drops the lock of a member that is killed, so nobody waits for it.

const (
	memberPoll = 50 * time.Millisecond
	exitKilled = exitSignalled + int(syscall.SIGKILL)
)

func (s *step) runMember() (int, error) {
	state, err := s.join()
	if err != nil {
		return exitShimFailed, fmt.Errorf("%s%w", protocol.NotJoined, err)
	}
	code, failure := s.awaitDependencies()
	if failure == nil {
		code, failure = s.runCommand()
	}
	_, err = state.WriteString(strconv.Itoa(code))
	err = errors.Join(err, state.Close())
	if err != nil {
		return exitShimFailed, fmt.Errorf("the other containers cannot be told of this one's end: %w", err)
	}
	outlast(s.Member, s.signals)
	return code, failure
}

func outlast(m *protocol.Member, signals *signals) {
	for _, other := range m.Outlasts {
		awaitMember(statePath(m, other), signals)
	}
}

func statePath(m *protocol.Member, name string) string { return filepath.Join(m.Folder, name+".exit") }

// join gives the file its name only once it is locked.
func (s *step) join() (*os.File, error) {
	state, err := os.CreateTemp(s.Member.Folder, "joining-")
	if err != nil {
		return nil, err
	}
	return state, errors.Join(
		state.Chmod(0o644),
		syscall.Flock(int(state.Fd()), syscall.LOCK_EX),
		os.Rename(state.Name(), statePath(s.Member, s.Member.Name)),
		os.WriteFile(s.MessagePath, []byte(protocol.Joined), 0o666),
	)
}

func (s *step) awaitDependencies() (int, error) {
	for _, dependency := range s.Member.Dependencies {
		if code, ended := awaitMember(statePath(s.Member, dependency), s.signals); !ended {
			return s.signals.stopCode(), fmt.Errorf("stopped while it waited for %s", dependency)
		} else if code != 0 {
			return code, fmt.Errorf("%s%s", protocol.DependencyFailed, dependency)
		}
	}
	return 0, nil
}

// awaitMember gives up if the container is told to end.
func awaitMember(state string, signals *signals) (code int, ended bool) {
	for {
		code, ended = exitIn(state)
		if ended || !signals.pause(memberPoll) {
			return code, ended
		}
	}
}

func exitIn(path string) (code int, ended bool) {
	state, err := os.Open(path)
	if err != nil {
		return 0, false
	}
	defer state.Close() //nolint:errcheck // It is only read.
	if syscall.Flock(int(state.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		return 0, false
	}
	if _, err := fmt.Fscan(state, &code); err != nil {
		return exitKilled, true
	}
	return code, true
}
