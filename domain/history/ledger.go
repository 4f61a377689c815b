package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Fate is what became of a step's work.
type Fate string

// The fates. Work that a retry has replaced is Retried, whether it had failed or not.
const (
	FateKept    Fate = "kept"
	FateFailed  Fate = "failed"
	FateRetried Fate = "retried"
)

// Entry is what a workflow's steps of one fate took in one hour.
type Entry struct {
	Hour time.Time
	Fate Fate
	Amounts
}

// longestUnposted is how much work may wait for its entries. It spares a run of short steps a write for each.
const longestUnposted = time.Minute

// Ledger is what a workflow's steps have taken of the cluster, hour by hour.
type Ledger struct {
	entries map[entryKey]*ledgerEntry
	// version is that of the last event that changed an entry.
	version int
	// unposted are in no entry yet. The earliest of them began at unpostedFrom.
	unposted     []*charge
	unpostedFrom int64
}

type entryKey struct {
	hour int64
	fate Fate
}

type ledgerEntry struct {
	Amounts
	version int
}

// Since gives the entries that have changed after a version, in order. One may have gone back to zero.
func (l *Ledger) Since(version int) (changed []Entry) {
	if l.version <= version {
		return nil
	}
	for key, entry := range l.entries {
		if entry.version > version {
			changed = append(changed, Entry{time.UnixMilli(key.hour).UTC(), key.fate, entry.Amounts})
		}
	}
	slices.SortFunc(changed, Entry.Compare)
	return changed
}

// Compare orders entries by their hour, and then their fate.
func (e Entry) Compare(other Entry) int {
	return cmp.Or(e.Hour.Compare(other.Hour), cmp.Compare(e.Fate, other.Fate))
}

// before sees an event before the tree does, while that still has the pod or the attempt that the event replaces.
func (l *Ledger) before(w *Workflow, event events.Event) {
	switch e := event.(type) {
	case events.NodeStarted:
		if retry := w.Node(e.Parent); retry != nil && retry.Type == events.NodeRetry && e.Hook == "" && len(retry.Children) > 0 {
			l.redoAll(retry.Children[len(retry.Children)-1], w.Version)
		}
		if e.Type == events.NodeSuspend {
			l.post(w.Version) // The next step may be days away.
		}
	case events.NodeAdmitted:
		if n := w.Node(e.Node); n != nil && n.PlannedPod != nil {
			n.PlannedPod.notBefore = w.UpdatedAt.UnixMilli()
		}
	case events.WorkerAssigned:
		if n := w.Node(e.Node); n != nil && n.Pod != nil {
			n.Pod.notBefore = w.UpdatedAt.UnixMilli()
		}
	case events.WorkerDeclined:
		if n := w.Node(e.Node); n != nil && n.Pod != nil {
			n.Pod.Footprint = events.Footprint{}
		}
	case events.PodReplaced:
		l.end(w, events.NodeEnd{Node: e.Node}, FateRetried)
	case events.NodeSucceeded:
		l.end(w, e.NodeEnd, FateKept)
	case events.NodeFailed:
		l.end(w, e.NodeEnd, FateFailed)
	case events.NodeErrored:
		l.end(w, e.NodeEnd, FateFailed)
	}
}

// end charges for a node's pod, if it has had a machine.
func (l *Ledger) end(w *Workflow, end events.NodeEnd, fate Fate) {
	n := w.Node(end.Node)
	if n == nil || n.Pod == nil || n.Pod.charge != nil {
		return
	}
	c := chargeOf(n, end, w.UpdatedAt)
	if c == nil {
		return
	}
	c.fate, n.Pod.charge = fate, c
	if len(l.unposted) == 0 || c.from < l.unpostedFrom {
		l.unpostedFrom = c.from
	}
	l.unposted = append(l.unposted, c)
	if w.Finished() || w.UpdatedAt.UnixMilli()-l.unpostedFrom >= longestUnposted.Milliseconds() {
		l.post(w.Version)
	}
}

// addImported charges for a run of Argo's, all of which has ended.
func (l *Ledger) addImported(nodes []*Node, version int) {
	isRedone := map[*Node]bool{}
	for _, n := range nodes {
		isRedone[n] = isRedone[n.Parent] || isRedone[n.Owner] || (n.IsAttempt() && n.Position < len(n.Parent.Children)-1)
		if n.Type != events.NodePod || (n.Host == "" && len(n.Usage) == 0) {
			continue
		}
		// Its times are whatever the import says, so it is not spread over them.
		took, at := n.FinishedAt.Sub(cmp.Or(n.StartedAt, n.FinishedAt)), n.FinishedAt.UnixMilli()
		c := &charge{from: at, until: at, fate: FateKept, Amounts: estimated(n.Usage, took.Milliseconds())}
		if isRedone[n] {
			c.fate = FateRetried
		} else if n.Phase.Unsuccessful() {
			c.fate = FateFailed
		}
		l.enter(c, 1, version)
	}
}

func (l *Ledger) post(version int) {
	for _, c := range l.unposted {
		l.enter(c, 1, version)
		c.posted = true
	}
	l.unposted = nil
}

// enter adds a charge to the entries of its hours, or with a sign of -1 takes it out.
func (l *Ledger) enter(c *charge, sign int64, version int) {
	if l.entries == nil {
		l.entries = map[entryKey]*ledgerEntry{}
	}
	for hour, part := range c.byHour {
		key := entryKey{hour, c.fate}
		if l.entries[key] == nil {
			l.entries[key] = &ledgerEntry{}
		}
		l.entries[key].add(part, sign)
		l.entries[key].version, l.version = version, version
	}
}

// redo says that a retry has replaced the nodes' work.
func (l *Ledger) redo(version int, nodes ...*Node) {
	for _, n := range nodes {
		if n.Pod == nil || n.Pod.charge == nil || n.Pod.charge.fate == FateRetried {
			continue
		}
		c := n.Pod.charge
		if c.posted {
			l.enter(c, -1, version)
		}
		c.fate = FateRetried
		if c.posted {
			l.enter(c, 1, version)
		}
	}
}

// redoAll is redo for a node and all that it contains.
func (l *Ledger) redoAll(n *Node, version int) {
	l.redo(version, n)
	for _, inner := range slices.Concat(n.Children, n.Hooks) {
		l.redoAll(inner, version)
	}
}
