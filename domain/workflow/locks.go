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
	// refused is known to this process alone.
	refused bool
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
	// awaitedByUID has the same locks, by the UIDs of their streams.
	awaitedByUID map[string]string
	// weight is that of the open requests, in their locks' streams.
	weight int
	// unfolded names the locks that were requested after an event that could not be folded.
	unfolded []string
	// unasked are the waiting requests that their locks must be asked about.
	unasked ordered.Set[*LockRequest]

	// These are known to this process alone. taken and ended have been decided since the last commit.
	taken, ended []events.Claim
	askedAllAt   time.Time
}

func (lr *lockRequests) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.WorkflowRetried:
		lr.own = nil
	case events.LockRequested:
		lr.add(e, at)
	case events.LockAwaited:
		c := lr.byRequest[e.Request]
		c.awaited = true
		lr.unasked.Remove(c)
	case events.StreamResumed:
		lr.askAllAgain(time.Time{})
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
		lr.weight -= lock.Weight(c.Locks, c.Within)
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
	if c.Node != nil {
		c.Step = expression.Abbreviate(c.Node.ShortName())
	}
	if c.Node == nil {
		lr.own = append(lr.own, c)
	} else {
		c.Within, c.Node.lockRequest = lr.around(c.Node), c
	}
	for _, name := range c.Locks {
		if lr.awaited[name] == 0 {
			lr.awaitedByUID[lock.ParseName(name).Stream().UID] = name
		}
		lr.awaited[name]++
	}
	lr.weight += lock.Weight(c.Locks, c.Within)
	lr.byRequest[c.Request] = c
	lr.open.Add(c)
	lr.unasked.Add(c)
}

// noteUnfolded takes the events that apply cannot, so that the workflow's locks can be freed all the same.
func (lr *lockRequests) noteUnfolded(event events.Event) {
	if requested, isRequest := event.(events.LockRequested); isRequest {
		lr.unfolded = append(lr.unfolded, requested.Locks...)
	}
}

func (lr *lockRequests) endWait(c *LockRequest) {
	lr.unasked.Remove(c)
	for _, name := range c.Locks {
		lr.awaited[name]--
		if lr.awaited[name] == 0 {
			delete(lr.awaited, name)
			delete(lr.awaitedByUID, lock.ParseName(name).Stream().UID)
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
	if err := lock.CheckCount(len(declared.Mutexes) + len(declared.Semaphores)); err != nil {
		return nil, fmt.Errorf("synchronization: %w", err)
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
	around := lr.around(n)
	if lr.weight+lock.Weight(names, around) > lock.MaxClaimBytes {
		return fmt.Errorf("synchronization: the workflow has reached the limit of %d MiB of open requests for locks",
			lock.MaxClaimBytes>>20)
	}
	for _, held := range around {
		if lock.ParseName(held).Type == lock.Mutex && slices.Contains(names, held) {
			return fmt.Errorf("synchronization: the workflow holds %s around this step, which would wait for it for ever",
				held)
		}
	}
	lr.journal.Emit(events.LockRequested{Node: n.Name, Locks: names})
	return errWaiting
}

func (lr *lockRequests) acquire(c *LockRequest) {
	lr.journal.Emit(events.LockAcquired{Node: c.nodeName(), Request: c.Request})
	lr.taken = append(lr.taken, c.Claim)
}

func (lr *lockRequests) release(c *LockRequest) {
	if c != nil && !c.released {
		lr.journal.Emit(events.LockReleased{Node: c.nodeName(), Request: c.Request})
		lr.ended = append(lr.ended, c.Claim)
	}
}

func (c *LockRequest) nodeName() string {
	if c.Node == nil {
		return ""
	}
	return c.Node.Name
}

func (lr *lockRequests) awaitedNames() []string { return slices.Sorted(maps.Keys(lr.awaited)) }
