package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wakeline/wakeline/controller"
)

const (
	// checkLasts is how long the monitor's last check counts.
	checkLasts = 6 * time.Second
	// fullLasts is how long a disk counts as full. A write that succeeds shows nothing, since its page may have had room.
	fullLasts = 10 * time.Second
	// stalledAfter is how long a commit may take, as for a synchronous standby, before the database counts as stalled.
	stalledAfter = 10 * time.Second
)

// These are PostgreSQL's disk_full, read_only_sql_transaction and lock_not_available.
const codeDiskFull, codeReadOnly, codeLockTimeout = "53100", "25006", "55P03"

// Fault is a kind of trouble with the database, as metrics name it.
type Fault string

// The faults that are counted.
const (
	FaultDiskFull Fault = "disk_full"
	FaultReadOnly Fault = "read_only"
	FaultLocked   Fault = "locked_row"
	FaultSilent   Fault = "silent_connection"
)

// Faults lists them.
var Faults = []Fault{FaultDiskFull, FaultReadOnly, FaultLocked, FaultSilent}

// Health is what this process has lately seen of the database. Reading it makes no call.
type Health struct {
	mu     sync.Mutex
	counts map[Fault]int
	// checked is what the monitor found at checkedAt.
	checked           error
	checkedAt, fullAt time.Time
	// committingSince is set while a shared commit is under way.
	committingSince time.Time
}

// Writable gives the controller.StoreFault that keeps a write from succeeding now, or nil. It needs a running Monitor.
func (h *Health) Writable() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	isStalled := !h.committingSince.IsZero() && time.Since(h.committingSince) > stalledAfter
	switch {
	case time.Since(h.fullAt) < fullLasts || errors.Is(h.checked, controller.ErrDiskFull):
		return controller.ErrDiskFull
	case errors.Is(h.checked, controller.ErrReadOnly):
		return controller.ErrReadOnly
	case h.checked != nil || time.Since(h.checkedAt) > checkLasts || isStalled:
		return controller.ErrNoAnswer
	}
	return nil
}

// Met says how often this process has met a fault.
func (h *Health) Met(fault Fault) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts[fault]
}

func (h *Health) count(fault Fault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[fault]++
	if fault == FaultDiskFull {
		h.fullAt = time.Now()
	}
}

func (h *Health) noteCheck(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.checked, h.checkedAt = err, time.Now()
}

// noteCommitting takes the zero time for a commit's end.
func (h *Health) noteCommitting(since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.committingSince = since
}

func (h *Health) noteWrite(err error) {
	switch {
	case errors.Is(err, controller.ErrDiskFull):
		h.count(FaultDiskFull)
	case errors.Is(err, controller.ErrReadOnly):
		h.count(FaultReadOnly)
	case errors.Is(err, controller.ErrLocked):
		h.count(FaultLocked)
	}
}

// namedFault is an error of the driver's, which is also a controller.StoreFault.
type namedFault struct {
	error
	fault controller.StoreFault
}

func (n namedFault) Unwrap() []error { return []error{n.fault, n.error} }

// withFault lets errors.Is find the controller.StoreFault that an error stands for, if there is one.
func withFault(err error) error {
	var code string
	if refusal, refused := errors.AsType[*pgconn.PgError](err); refused {
		code = refusal.Code
	}
	switch {
	case code == codeDiskFull:
		return namedFault{err, controller.ErrDiskFull}
	case code == codeReadOnly || errors.Is(err, pgconn.ErrReadOnlyConnection):
		return namedFault{err, controller.ErrReadOnly}
	case code == codeLockTimeout:
		return namedFault{err, controller.ErrLocked}
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, net.ErrClosed):
		return namedFault{err, controller.ErrNoAnswer}
	}
	return err
}
