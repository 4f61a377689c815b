package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

// LockRequest is a request for locks, by a node or by the workflow.
type LockRequest struct {
	events.Claim
	*history.LockRequest
	// Node is nil for the workflow's own.
	Node *Node

	since             time.Time
	awaited, released bool
}

// lockRequests are the requests that have not been released.
type lockRequests struct {
	run      *facts
	journal  *journal
	schedule *schedule
	scopes   *scopes

	open      ordered.Set[*LockRequest]
	byRequest map[int]*LockRequest
	// own are the workflow's, which it takes one after another.
	own []*LockRequest
	// awaited counts the waiting requests of each lock.
	awaited map[string]int
	// unsettled are those that this process has not yet seen into their queues, or out of them.
	unsettled ordered.Set[*LockRequest]
}

func (lr *lockRequests) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.WorkflowRetried:
		lr.own = nil
	case events.LockRequested:
		lr.add(e, at)
	case events.LockAwaited:
		lr.byRequest[e.Request].awaited = true
	case events.LockAcquired:
		c := lr.byRequest[e.Request]
		lr.endWait(c)
		if c.Node != nil {
			lr.schedule.touch(c.Node)
		}
	case events.LockReleased:
		c := lr.byRequest[e.Request]
		c.released = true
		if !c.Held {
			lr.endWait(c)
		}
		lr.open.Remove(c)
		delete(lr.byRequest, e.Request)
	}
}

func (lr *lockRequests) add(e events.LockRequested, at time.Time) {
	request := lr.run.Locks[lr.run.Version]
	c := &LockRequest{LockRequest: request, Node: lr.run.Node(e.Node), since: at, Claim: events.Claim{
		Ticket: events.Ticket{Workflow: lr.run.Stream.UID, Request: lr.run.Version}, Locks: e.Locks,
		Holder: lr.run.HolderOf(request), SubmittedAt: lr.run.CreatedAt,
		Priority: int(*cmp.Or(lr.run.Program.Spec.Priority, new(int32))),
	}}
	if c.Node == nil {
		lr.own = append(lr.own, c)
	} else {
		c.Within, c.Node.lockRequest = lr.around(c.Node), c
	}
	for _, name := range c.Locks {
		lr.awaited[name]++
	}
	lr.byRequest[c.Request] = c
	lr.open.Add(c)
	lr.unsettled.Add(c)
}

func (lr *lockRequests) endWait(c *LockRequest) {
	lr.unsettled.Remove(c)
	for _, name := range c.Locks {
		lr.awaited[name]--
		if lr.awaited[name] == 0 {
			delete(lr.awaited, name)
		}
	}
}

// around are those that stay held for as long as the node runs.
func (lr *lockRequests) around(n *Node) (names []string) {
	for ; n != nil; n = n.Parent {
		if n.lockRequest != nil && n.lockRequest.Held {
			names = append(names, n.lockRequest.Locks...)
		}
		if n.Owner != nil {
			n = n.Owner // A hook's owner does not wait for it, but what is around the owner does.
		}
	}
	for _, own := range lr.own[min(len(lr.run.queues), len(lr.own)):] {
		names = append(names, own.Locks...)
	}
	return names
}

func (lr *lockRequests) names(declared *spec.Synchronization, scope *expression.Scope) (names []string, err error) {
	if declared == nil {
		return nil, nil
	}
	declared, err = renderStrictly(scope, declared, field.NewPath("synchronization"))
	if err != nil {
		return nil, err
	}
	add := func(namespace string, kind lock.Type, key string) {
		name := lock.Name{Namespace: cmp.Or(namespace, lr.run.Stream.Namespace), Type: kind, Key: key}
		names, err = append(names, name.String()), errors.Join(err, name.Check())
	}
	for _, mutex := range declared.Mutexes {
		add(mutex.Namespace, lock.Mutex, mutex.Name)
	}
	for _, semaphore := range declared.Semaphores {
		if ref := semaphore.ConfigMapKeyRef; ref != nil {
			add(semaphore.Namespace, lock.ConfigMap, ref.Name+"/"+ref.Key)
		} else if semaphore.Database != nil {
			add(semaphore.Namespace, lock.Database, semaphore.Database.Key)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("synchronization: %w", err)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// awaitOwn takes the operator's limits before the workflow's locks: one that held a mutex while it
// queued could keep those that run from ever ending.
func (lr *lockRequests) awaitOwn(scope *expression.Scope) error {
	own := lr.own
	switch {
	case len(own) > 0 && !own[len(own)-1].Held:
		return errWaiting
	case len(own) < len(lr.run.queues):
		lr.journal.Emit(events.LockRequested{Locks: []string{lr.run.queues[len(own)]}})
		return errWaiting
	case len(own) > len(lr.run.queues):
		return nil
	}
	names, err := lr.names(lr.run.Program.Spec.Synchronization, scope)
	if len(names) == 0 {
		return err
	}
	lr.journal.Emit(events.LockRequested{Locks: names})
	return errWaiting
}

func (lr *lockRequests) await(n *Node) error {
	if n.lockRequest != nil && n.lockRequest.Held {
		return nil
	} else if n.lockRequest != nil {
		return errWaiting
	}
	names, err := lr.names(n.routine.Synchronization, lr.scopes.ofNode(n, n.StartedAt, "locks"))
	if len(names) == 0 {
		return err
	}
	for _, held := range lr.around(n) {
		if lock.ParseName(held).Type == lock.Mutex && slices.Contains(names, held) {
			return fmt.Errorf("synchronization: the workflow holds %s around this step, which would wait for it for ever",
				held)
		}
	}
	lr.journal.Emit(events.LockRequested{Node: n.Name, Locks: names})
	return errWaiting
}

func (lr *lockRequests) release(c *LockRequest) {
	if c != nil && !c.released {
		lr.journal.Emit(events.LockReleased{Node: c.nodeName(), Request: c.Request})
		lr.unsettled.Add(c)
	}
}

func (c *LockRequest) nodeName() string {
	if c.Node == nil {
		return ""
	}
	return c.Node.Name
}

func (lr *lockRequests) awaitedNames() []string { return slices.Sorted(maps.Keys(lr.awaited)) }
