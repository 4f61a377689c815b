package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/spec"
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

	open      queue[*LockRequest]
	byRequest map[int]*LockRequest
	// own are the workflow's, which it takes one after another.
	own []*LockRequest
	// awaited counts the waiting requests of each lock.
	awaited map[string]int
	// unsettled are those that this process has not yet seen into their queues, or out of them.
	unsettled queue[*LockRequest]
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
		lr.open.remove(c)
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
	lr.open.add(c)
	lr.unsettled.add(c)
}

func (lr *lockRequests) endWait(c *LockRequest) {
	lr.unsettled.remove(c)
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
	declared, err = expression.RenderFields(scope, declared, field.NewPath("synchronization"), expression.Strict)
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
			return fmt.Errorf("synchronization: the workflow holds %s around this step, which would wait for it for ever", held)
		}
	}
	lr.journal.Emit(events.LockRequested{Node: n.Name, Locks: names})
	return errWaiting
}

func (lr *lockRequests) release(c *LockRequest) {
	if c != nil && !c.released {
		lr.journal.Emit(events.LockReleased{Node: c.nodeName(), Request: c.Request})
		lr.unsettled.add(c)
	}
}

func (c *LockRequest) nodeName() string {
	if c.Node == nil {
		return ""
	}
	return c.Node.Name
}

func (lr *lockRequests) awaitedNames() []string { return slices.Sorted(maps.Keys(lr.awaited)) }

func (lr *lockRequests) hasUnsettled() bool { return lr.unsettled.len() > 0 && lr.run.Halted == "" }

func (lr *lockRequests) namesToSettle() []string {
	names := lr.awaitedNames()
	for c := range lr.unsettled.all() {
		names = append(names, c.Locks...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (lr *lockRequests) settle(desk *lock.Desk, queue bool) (fresh []*LockRequest) {
	for c := range lr.unsettled.all() {
		switch {
		case c.released:
			desk.End(c.Claim)
		case !queue:
			continue
		case desk.Refusal(c.Claim) == "":
			desk.Queue(c.Claim)
			fallthrough
		default:
			fresh = append(fresh, c)
		}
		lr.unsettled.remove(c)
	}
	return fresh
}

// GrantLocks takes the locks whose turn has come. Fresh is what SettleLocks gave.
type GrantLocks struct {
	Desk  *lock.Desk
	Fresh []*LockRequest
}

func (i GrantLocks) decide(s *State) {
	var candidates []*LockRequest
	for _, name := range s.locks.awaitedNames() {
		for _, entry := range i.Desk.Lock(name).Due() {
			if c := s.locks.byRequest[entry.Request]; c != nil && entry.Workflow == s.Stream.UID {
				candidates = append(candidates, c)
			}
		}
	}
	for _, c := range append(candidates, i.Fresh...) {
		if c.Held || c.released {
			continue
		}
		if refusal := i.Desk.Refusal(c.Claim); refusal != "" {
			s.take(lockAnswered{Request: c.Request, Refusal: refusal})
		} else if blocker := i.Desk.Blocker(c.Claim); blocker == nil {
			i.Desk.Grant(c.Claim)
			s.take(lockAnswered{Request: c.Request, Granted: true})
		} else if !c.awaited {
			s.take(lockAnswered{Request: c.Request, Wait: blocker.WaitMessage()})
		}
	}
}

// lockAnswered is what the locks' own streams have said of a request.
type lockAnswered struct {
	Request int    `json:"request"`
	Granted bool   `json:"granted,omitzero"`
	Refusal string `json:"refusal,omitzero"`
	Wait    string `json:"wait,omitzero"`
}

func (i lockAnswered) decide(s *State) {
	switch c := s.locks.byRequest[i.Request]; {
	case c == nil || c.Held:
	case i.Refusal != "":
		s.finisher.refuseLocks(c, i.Refusal)
	case i.Granted:
		s.journal.Emit(events.LockAcquired{Node: c.nodeName(), Request: c.Request})
	default:
		s.journal.Emit(events.LockAwaited{Node: c.nodeName(), Request: c.Request, Message: i.Wait})
	}
}

func (lr *lockRequests) explain(locks []*lock.State) (waits []explain.Wait) {
	for _, l := range locks {
		name, holders := l.Name().String(), lr.describeHolders(l)
		for c := range lr.open.all() {
			if c.Held || !slices.Contains(c.Locks, name) {
				continue
			}
			place := "about to queue"
			if at := l.Place(c.Ticket); at > 0 {
				place = fmt.Sprintf("in place %d of %d", at, len(l.Queue))
			}
			waits = append(waits, explain.Wait{
				Subject: c.nodeName(), For: fmt.Sprintf("lock %s, %s; %s", name, place, holders),
				Since: c.since, Next: "it starts when its turn comes", Trouble: l.Reading != nil && l.Reading.Problem != "",
			})
		}
	}
	return waits
}

// describeHolders names none of another namespace, which the reader may have no right to see.
func (lr *lockRequests) describeHolders(l *lock.State) string {
	const named = 5
	limit, known := l.Limit()
	switch {
	case !known && l.Reading != nil:
		return "its limit cannot be read: " + l.Reading.Problem
	case !known:
		return "its limit is being read"
	case len(l.Holders) == 0:
		return fmt.Sprintf("its limit is %d, and nobody holds it", limit)
	}
	var names []string
	for _, holder := range l.Holders[:min(named, len(l.Holders))] {
		name, isNear := strings.CutPrefix(holder.Holder, lr.run.Stream.Namespace+"/")
		if !isNear {
			name = "a workflow of another namespace"
		}
		names = append(names, name)
	}
	if more := len(l.Holders) - named; more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return fmt.Sprintf("its limit is %d, and it is held by %s", limit, strings.Join(names, ", "))
}
