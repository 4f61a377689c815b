package shim

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"path/filepath"
	"strconv"
)

// A worker's mover is the container that has the stores' credentials. It takes one connection, which the worker makes
// before any step has run, so that no step can have them sent to an address of its choice. Each order is its length
// and its JSON. An order to save goes on as with a saver. One to load is answered by a saverRequest, and the worker
// sends one byte: after that answer, or before it to call the load off.

// Mover loads and saves the artifacts of a worker's steps. Each plan is a transfer.Plan.
type Mover interface {
	Load(ctx context.Context, plan json.RawMessage, destination func(index int) string) error
	Save(ctx context.Context, plan json.RawMessage, open Opener) ([]Saved, error)
}

// order is to load if it has Into, and otherwise to save.
type order struct {
	Plan json.RawMessage `json:"plan"`
	Into string          `json:"into,omitempty"`
}

func stagedAt(folder string, index int) string { return filepath.Join(folder, strconv.Itoa(index)) }

// ServeWorker returns when the worker has gone. SIGTERM ends it only if the worker has not come.
func ServeWorker(socket string, mover Mover) error {
	told, stop := untilSignalled()
	defer stop()
	listener, err := listenUntil(socket, told.Done())
	if err != nil {
		return err
	}
	connection, err := listener.AcceptUnix()
	_ = listener.Close() // A signal may have closed it.
	if errors.Is(err, net.ErrClosed) {
		return nil
	} else if err != nil {
		return err
	}
	defer connection.Close() //nolint:errcheck // All has been said.
	worker := stepLink{connection}
	for {
		if isGone := worker.carryOutOrder(mover) != nil; isGone {
			return nil
		}
	}
}

// carryOutOrder gives an error once the worker has gone.
func (l stepLink) carryOutOrder(mover Mover) error {
	var size uint32
	if err := binary.Read(l, binary.BigEndian, &size); err != nil {
		return err
	}
	encoded, err := io.ReadAll(io.LimitReader(l, int64(size)))
	if err != nil {
		return err
	}
	var given order
	if err := json.Unmarshal(encoded, &given); err != nil {
		return err
	}
	if given.Into != "" {
		return l.load(given, mover)
	}
	if _, err := l.awaitCommand(); err != nil {
		return err
	}
	store := func(open Opener) ([]Saved, error) { return mover.Save(context.Background(), given.Plan, open) }
	return l.request(saver{store: store}.storeAll(l.open))
}

func (l stepLink) load(given order, mover Mover) error {
	ctx, callOff := context.WithCancel(context.Background())
	go func() {
		defer callOff()
		_, _ = l.awaitCommand() // The worker's end calls it off too.
	}()
	var outcome saverRequest
	if err := mover.Load(ctx, given.Plan, func(index int) string { return stagedAt(given.Into, index) }); err != nil {
		outcome.Problem = err.Error()
	}
	err := l.request(outcome)
	<-ctx.Done()
	return err
}

func (l *saverLink) give(given order) {
	encoded, err := json.Marshal(given)
	if err == nil {
		_, err = l.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...))
	}
	l.isLost = l.isLost || err != nil
}

// load has each input put at stagedAt, and says why if one could not be.
func (l *saverLink) load(ctx context.Context, plan json.RawMessage, into string) (problem string) {
	l.give(order{Plan: plan, Into: into})
	ctx, answered := context.WithCancel(ctx)
	sent := make(chan error, 1)
	context.AfterFunc(ctx, func() {
		_, err := l.Write([]byte{commandSucceeded})
		sent <- err
	})
	var outcome saverRequest
	err := json.NewDecoder(l).Decode(&outcome)
	answered()
	if errors.Join(err, <-sent) != nil {
		l.isLost = true
	}
	return outcome.Problem
}
