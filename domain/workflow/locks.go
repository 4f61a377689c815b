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
	"github.com/wakeline/wakeline/events"
)

// Claim is a request for locks, by a node or by the workflow.
type Claim struct {
	events.Claim
	*history.LockRequest
	// Node is nil for the workflow's own.
	Node *Node

	since             time.Time
	awaited, released bool
}

// claims are the requests that have not been released.
type claims struct {
	open      queue[*Claim]
	byRequest map[int]*Claim
	// own are the workflow's, which it takes one after another.
	own []*Claim
	// awaited counts the waiting claims of each lock.
	awaited map[string]int
	// unsettled are those that this process has not yet seen into their queues, or out of them.
	unsettled queue[*Claim]
}

// Claims gives the requests that wait or hold, the oldest first.
func (s *State) Claims() []*Claim { return slices.Collect(s.claims.open.all()) }

func (s *State) applyLock(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.LockRequested:
		s.addClaim(e, at)
	case events.LockAwaited:
		s.claims.byRequest[e.Request].awaited = true
	case events.LockAcquired:
		c := s.claims.byRequest[e.Request]
		s.endWait(c)
		if c.Node != nil {
			s.touch(c.Node)
		}
	case events.LockReleased:
		c := s.claims.byRequest[e.Request]
		c.released = true
		if !c.Held {
			s.endWait(c)
		}
		s.claims.open.remove(c)
		delete(s.claims.byRequest, e.Request)
	}
}

func (s *State) addClaim(e events.LockRequested, at time.Time) {
	request := s.Locks[s.Version]
	c := &Claim{LockRequest: request, Node: s.Node(e.Node), since: at, Claim: events.Claim{
		Ticket: events.Ticket{Workflow: s.Stream.UID, Request: s.Version}, Locks: e.Locks,
		Holder: s.HolderOf(request), SubmittedAt: s.CreatedAt,
		Priority: int(*cmp.Or(s.Program.Spec.Priority, new(int32))),
	}}
	if c.Node == nil {
		s.claims.own = append(s.claims.own, c)
	} else {
		c.Within, c.Node.claim = s.locksAround(c.Node), c
	}
	for _, name := range c.Locks {
		s.claims.awaited[name]++
	}
	s.claims.byRequest[c.Request] = c
	s.claims.open.add(c)
	s.claims.unsettled.add(c)
}

func (s *State) endWait(c *Claim) {
	s.claims.unsettled.remove(c)
	for _, name := range c.Locks {
		if s.claims.awaited[name]--; s.claims.awaited[name] == 0 {
			delete(s.claims.awaited, name)
		}
	}
}

// locksAround are those that stay held for as long as the node runs.
func (s *State) locksAround(n *Node) (names []string) {
	for ; n != nil; n = n.Parent {
		if n.claim != nil && n.claim.Held {
			names = append(names, n.claim.Locks...)
		}
		if n.Owner != nil {
			n = n.Owner // A hook's owner does not wait for it, but what is around the owner does.
		}
	}
	for _, own := range s.claims.own[min(len(s.queues), len(s.claims.own)):] {
		names = append(names, own.Locks...)
	}
	return names
}

func (s *State) lockNames(declared *spec.Synchronization, scope *expression.Scope) (names []string, err error) {
	if declared == nil {
		return nil, nil
	}
	if declared, err = expression.RenderFields(scope, declared, field.NewPath("synchronization"), expression.Strict); err != nil {
		return nil, err
	}
	add := func(namespace string, kind lock.Type, key string) {
		name := lock.Name{Namespace: cmp.Or(namespace, s.Stream.Namespace), Type: kind, Key: key}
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

// awaitOwnLocks takes the operator's limits before the workflow's locks: one that held a mutex while it
// queued could keep those that run from ever ending.
func (d *decision) awaitOwnLocks(scope *expression.Scope) error {
	own := d.claims.own
	switch {
	case len(own) > 0 && !own[len(own)-1].Held:
		return errWaiting
	case len(own) < len(d.queues):
		d.Emit(events.LockRequested{Locks: []string{d.queues[len(own)]}})
		return errWaiting
	case len(own) > len(d.queues):
		return nil
	}
	names, err := d.lockNames(d.Program.Spec.Synchronization, scope)
	if len(names) == 0 {
		return err
	}
	d.Emit(events.LockRequested{Locks: names})
	return errWaiting
}

func (d *decision) awaitLocks(n *Node) error {
	if n.claim != nil && n.claim.Held {
		return nil
	} else if n.claim != nil {
		return errWaiting
	}
	names, err := d.lockNames(n.routine.Synchronization, d.nodeScope(n, n.StartedAt, "locks"))
	if len(names) == 0 {
		return err
	}
	for _, held := range d.locksAround(n) {
		if lock.ParseName(held).Type == lock.Mutex && slices.Contains(names, held) {
			return fmt.Errorf("synchronization: the workflow holds %s around this step, which would wait for it for ever", held)
		}
	}
	d.Emit(events.LockRequested{Node: n.Name, Locks: names})
	return errWaiting
}

func (d *decision) releaseClaim(c *Claim) {
	if c != nil && !c.released {
		d.Emit(events.LockReleased{Node: c.nodeName(), Request: c.Request})
		d.claims.unsettled.add(c)
	}
}

func (c *Claim) nodeName() string {
	if c.Node == nil {
		return ""
	}
	return c.Node.Name
}

// AwaitedLocks names those that some claim waits for.
func (s *State) AwaitedLocks() []string { return slices.Sorted(maps.Keys(s.claims.awaited)) }

// HasUnsettledClaims reports whether the locks must be told of something. A release must reach them in the
// transaction that records it.
func (s *State) HasUnsettledClaims() bool { return s.claims.unsettled.len() > 0 && s.Halted == "" }

// LocksToSettle names those that the desk must have for SettleClaims and GrantClaims.
func (s *State) LocksToSettle() []string {
	names := s.AwaitedLocks()
	for c := range s.claims.unsettled.all() {
		names = append(names, c.Locks...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SettleClaims takes released claims off their locks and, with queue, puts new ones in line. It gives those.
func (s *State) SettleClaims(desk *lock.Desk, queue bool) (fresh []*Claim) {
	for c := range s.claims.unsettled.all() {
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
		s.claims.unsettled.remove(c)
	}
	return fresh
}

// GrantClaims takes the locks whose turn has come. Fresh is what SettleClaims gave.
type GrantClaims struct {
	Desk  *lock.Desk
	Fresh []*Claim
}

func (i GrantClaims) decide(d *decision) {
	var candidates []*Claim
	for _, name := range d.AwaitedLocks() {
		for _, entry := range i.Desk.Lock(name).Due() {
			if c := d.claims.byRequest[entry.Request]; c != nil && entry.Workflow == d.Stream.UID {
				candidates = append(candidates, c)
			}
		}
	}
	for _, c := range append(candidates, i.Fresh...) {
		if c.Held || c.released {
			continue
		}
		if refusal := i.Desk.Refusal(c.Claim); refusal != "" {
			d.take(lockAnswered{Request: c.Request, Refusal: refusal})
		} else if blocker := i.Desk.Blocker(c.Claim); blocker == nil {
			i.Desk.Grant(c.Claim)
			d.take(lockAnswered{Request: c.Request, Granted: true})
		} else if !c.awaited {
			d.take(lockAnswered{Request: c.Request, Wait: blocker.WaitMessage()})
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

func (i lockAnswered) decide(d *decision) {
	switch c := d.claims.byRequest[i.Request]; {
	case c == nil || c.Held:
	case i.Refusal != "":
		d.refuseClaim(c, i.Refusal)
	case i.Granted:
		d.Emit(events.LockAcquired{Node: c.nodeName(), Request: c.Request})
	default:
		d.Emit(events.LockAwaited{Node: c.nodeName(), Request: c.Request, Message: i.Wait})
	}
}

func (d *decision) refuseClaim(c *Claim, refusal string) {
	if c.Node == nil || len(c.Node.Children) > 0 {
		d.abort("%s", refusal) // A node that a retry has reopened cannot end before what it contains.
	} else {
		d.end(events.Error, events.NodeEnd{Node: c.Node.Name, Message: refusal, Cause: events.CauseLockRefused})
	}
}
