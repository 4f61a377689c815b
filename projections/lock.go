package projections

import (
	"encoding/json"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

// listedRequests bounds each list of a LockStatus, so that a change to a lock costs the same at any length of its queue.
const listedRequests = 20

// LockStatus is the status of a lock's listing.
type LockStatus struct {
	Name string `json:"name"`
	// Limit is unset while it is not known. Problem may say why.
	Limit   *int   `json:"limit,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Holding and Waiting count the requests, of which Holders and Queue have the first few.
	Holding int           `json:"holding"`
	Waiting int           `json:"waiting"`
	Holders []LockRequest `json:"holders,omitempty"`
	Queue   []LockRequest `json:"queue,omitempty"`
}

// LockRequest is a holder or a waiter.
type LockRequest struct {
	// Holder is NAMESPACE/WORKFLOW, and /NODE-ID for a node. UID is the workflow's.
	Holder   string    `json:"holder"`
	Step     string    `json:"step,omitempty"`
	UID      string    `json:"uid"`
	Priority int       `json:"priority,omitempty"`
	Since    time.Time `json:"since"`
}

// OfLock gives a lock's listing, for a store that has it as of version since. It is live while it is in use or has a
// stored limit.
func OfLock(s *lock.State, since int) Listing {
	status := LockStatus{
		Name: s.Name().String(), Problem: s.Refusal(),
		Holding: len(s.Holders), Waiting: len(s.Queue), Holders: firstRequests(s.Holders), Queue: firstRequests(s.Queue),
	}
	if limit, known := s.Limit(); known {
		status.Limit = &limit
	}
	if s.Reading != nil && s.Reading.Problem != "" {
		status.Problem = s.Reading.Problem
	}
	listing := Listing{
		Stream: s.Stream, Version: s.Version, Live: !s.Idle() || s.Stored != nil, CreatedAt: s.CreatedAt,
		Status: encode(status),
	}
	if needsCheckpoint(since, s.Version, len(s.Holders)+len(s.Queue)) && s.Corrupt == "" {
		listing.Checkpoint = encode(checkpoint[lock.State]{checkpointFormat, s})
	}
	return listing
}

func firstRequests(entries []*lock.Entry) (requests []LockRequest) {
	for _, entry := range entries[:min(len(entries), listedRequests)] {
		requests = append(requests, LockRequest{
			Holder: entry.Holder, Step: entry.Step, UID: entry.Workflow, Priority: entry.Priority, Since: entry.Since,
		})
	}
	return requests
}

// LockFrom gives the state to fold a lock's later events into.
func LockFrom(stream events.Stream, stored json.RawMessage) *lock.State {
	return restore(stored, lock.New(stream))
}

// Synchronization is Argo's view of a workflow's own lock requests.
type Synchronization struct {
	Mutex     Holdings[MutexHolding]     `json:"mutex,omitzero"`
	Semaphore Holdings[SemaphoreHolding] `json:"semaphore,omitzero"`
}

// Holdings are the locks of one type that a workflow holds and waits for.
type Holdings[T any] struct {
	Holding []T `json:"holding,omitempty"`
	Waiting []T `json:"waiting,omitempty"`
}

func (h *Holdings[T]) list(held bool) *[]T {
	if held {
		return &h.Holding
	}
	return &h.Waiting
}

// MutexHolding has a Holder only if the workflow holds the mutex.
type MutexHolding struct {
	Mutex  string `json:"mutex"`
	Holder string `json:"holder,omitempty"`
}

// SemaphoreHolding has Holders only if the workflow holds the semaphore.
type SemaphoreHolding struct {
	Semaphore string   `json:"semaphore"`
	Holders   []string `json:"holders,omitempty"`
}

func synchronizationOf(s *history.Workflow) (status Synchronization) {
	// places has where each lock is in the list of those that are held, and of those that are awaited.
	places := map[bool]map[string]int{true: {}, false: {}}
	for _, request := range s.Locks.InOrder() {
		for _, name := range request.Names {
			switch lock.ParseName(name).Type {
			case lock.Parallelism:
			case lock.Mutex:
				status.addMutex(name, s.HolderOf(request), request.Held, places[request.Held])
			default:
				status.addSemaphore(name, s.HolderOf(request), request.Held, places[request.Held])
			}
		}
	}
	return status
}

func (s *Synchronization) addMutex(name, holder string, held bool, places map[string]int) {
	holding, list := MutexHolding{Mutex: name}, s.Mutex.list(held)
	if held {
		holding.Holder = holder
	}
	if _, isListed := places[name]; !isListed {
		places[name], *list = len(*list), append(*list, holding)
	}
}

func (s *Synchronization) addSemaphore(name, holder string, held bool, places map[string]int) {
	list := s.Semaphore.list(held)
	at, isListed := places[name]
	if !isListed {
		at = len(*list)
		places[name], *list = at, append(*list, SemaphoreHolding{Semaphore: name})
	}
	if held {
		(*list)[at].Holders = append((*list)[at].Holders, holder)
	}
}
