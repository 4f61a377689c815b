package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/events"
)

// LockRequest asks for some locks at once.
type LockRequest struct {
	// Version is that of the event that made it.
	Version int
	Names   []string
	// Node is nil for the workflow's own.
	Node *Node
	Held bool
}

// Locks are the requests that have not been released, by their versions.
type Locks map[int]*LockRequest

// InOrder gives the oldest first.
func (l Locks) InOrder() []*LockRequest {
	return slices.SortedFunc(maps.Values(l), func(a, b *LockRequest) int { return cmp.Compare(a.Version, b.Version) })
}

// HolderOf is the name that a request has in its locks: NAMESPACE/WORKFLOW, and /NODE-ID for a node.
func (w *Workflow) HolderOf(request *LockRequest) string {
	holder := w.Stream.Namespace + "/" + w.Stream.Name
	if request.Node != nil {
		holder += "/" + request.Node.ID
	}
	return holder
}

func (w *Workflow) applyLock(event events.Event) error {
	switch e := event.(type) {
	case events.LockRequested:
		request := &LockRequest{Version: w.Version, Names: e.Locks, Node: w.Node(e.Node)}
		w.Locks[w.Version] = request
		if request.Node != nil {
			request.Node.hasLocks = true
		}
	case events.LockAwaited:
		return w.answerRequest(e.Request, false, e.Message)
	case events.LockAcquired:
		return w.answerRequest(e.Request, true, "")
	case events.LockReleased:
		delete(w.Locks, e.Request)
	}
	return nil
}

func (w *Workflow) answerRequest(version int, held bool, message string) error {
	request := w.Locks[version]
	if request == nil {
		return fmt.Errorf("there is no lock request %d", version)
	}
	request.Held = held
	if request.Node != nil {
		request.Node.Message = message
	} else {
		w.Message = message
	}
	return nil
}
