package shim

import (
	"errors"
	"io/fs"
	"net"
	"os"

	"github.com/wakeline/wakeline/shim/protocol"
)

// Store stores a step's artifacts. It gives those that it has stored, even with an error.
type Store func(open Opener) (saved []Saved, err error)

// Saved is an artifact that has been stored.
type Saved struct {
	Name     string             `json:"name"`
	Checksum *protocol.Checksum `json:"checksum,omitempty"`
}

// saver is the container that outlives a step.
type saver struct {
	protocol.Instructions
	store   Store
	signals *signals
}

// Save waits for a step's end, and stores its outputs. SIGTERM ends it only if no step has started.
func Save(instructions protocol.Instructions, store Store) error {
	s := saver{Instructions: instructions, store: store, signals: listenForSignals(0)}
	defer s.signals.close()
	listener, err := listenUntil(s.Saving.Socket, s.signals.stopped)
	if err != nil {
		return err
	}
	defer listener.Close() //nolint:errcheck // Nothing is written to it.
	for {
		connection, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		failed, err := s.serve(stepLink{connection})
		if err != nil || !failed || !s.Saving.Restarts {
			return err
		}
	}
}

func listenUntil(socket string, stopped <-chan struct{}) (*net.UnixListener, error) {
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	go func() {
		<-stopped
		_ = listener.Close()
	}()
	return listener, nil
}

func (s saver) serve(step stepLink) (failed bool, err error) {
	defer step.Close() //nolint:errcheck // All has been said.
	failed, lost := step.awaitCommand()
	if lost == nil {
		lost = step.request(s.storeAll(step.open))
	}
	if lost != nil {
		return true, s.salvage()
	}
	return failed, nil
}

func (s saver) storeAll(open Opener) (outcome saverRequest) {
	if s.store == nil {
		return outcome
	}
	saved, err := s.store(open)
	if err != nil {
		outcome.Problem = err.Error()
	}
	outcome.Saved = saved
	return outcome
}

// salvage reports for a step whose container was killed. Only what is on volumes is left of it.
func (s saver) salvage() error {
	if s.Member != nil {
		outlast(s.Member, s.signals)
	}
	open := func(declared string) (*os.File, error) {
		path, isLeft := s.Saving.OnVolumes[declared]
		if !isLeft {
			return nil, &os.PathError{Op: "open", Path: declared, Err: fs.ErrNotExist}
		}
		return openOutput(path)
	}
	report := readParameters(s.Files, open)
	s.storeAll(open).addTo(&report)
	// The step has failed already, and its end must not wait for a Wakeline that cannot be reached.
	_, err := deliver(report, explanation{}, s.Instructions, atOnce())
	return err
}
