package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// reasons holds one workflow's explanation to what the world knows.
type reasons struct {
	*world
	state *workflow.State
	waits []explain.Wait
}

// checkReasons runs when nothing more can happen before the clock moves. Each node that waits by itself, and not for
// what it contains, must have its own true reason.
func (w *world) checkReasons(state *workflow.State, waits []explain.Wait) {
	r := reasons{w, state, waits}
	if state.StartedAt.IsZero() && state.Shutdown == "" && state.Live {
		r.require("the workflow", r.saysLock(nil) || r.says("", "Read") || r.saysSuspended())
		return
	}
	for _, n := range state.Nodes {
		if isWaiting(n) && !slices.ContainsFunc(n.Children, holdsWaiting) {
			r.require(n.Name, r.hasTrueReason(n))
		}
	}
}

func isWaiting(n *workflow.Node) bool { return !n.Finished() && n.Type != events.NodeContainer }

// holdsWaiting looks inside finished nodes too, for their daemons and their hooks.
func holdsWaiting(n *workflow.Node) bool {
	return isWaiting(n) || slices.ContainsFunc(n.Children, holdsWaiting) || slices.ContainsFunc(n.Hooks, holdsWaiting)
}

func (r reasons) require(subject string, isTold bool) {
	r.counts["(reasons checked)"]++
	if !isTold {
		r.fail("never silent: the true reason for %s of %s is not among %+v", subject, r.state.Stream.Name, r.waits)
	}
}

// says takes an empty subject for any.
func (r reasons) says(subject string, texts ...string) bool {
	return slices.ContainsFunc(r.waits, func(wait explain.Wait) bool {
		lacks := func(text string) bool { return !strings.Contains(wait.For, text) }
		return (subject == "" || wait.Subject == subject) && !slices.ContainsFunc(texts, lacks)
	})
}

func (r reasons) saysSuspended() bool { return r.state.Suspended && r.says("", "it is suspended") }

func (r reasons) hasTrueReason(n *workflow.Node) bool {
	switch {
	case r.isInsideHeld(n):
		return true // That is checked by itself.
	case n.Held:
		return r.saysLock(n) || r.says("", "Read") || r.saysNoRoom() || r.saysSuspended()
	case n.Pod != nil:
		return r.saysOfPod(n)
	case n.Type == events.NodeSuspend:
		return r.says(n.Name, "a user to resume it")
	case n.Type == events.NodeRetry && len(n.Children) > 0 && r.says(n.Name, fmt.Sprint("attempt ", len(n.Children), " ended with")):
		return true
	case n.Type == events.NodeTaskGroup && r.failsFast(n.Boundary):
		return len(r.waits) > 0 // It starts no more items, and ends with the tasks that still run.
	}
	return r.says("", "Read") || r.saysNoRoom() || r.saysSuspended() || r.says("", "the template's parallelism")
}

func (r reasons) failsFast(dag *workflow.Node) bool {
	isItsTemplate := func(t spec.Template) bool { return t.Name == dag.Template && t.FailFast != nil && *t.FailFast }
	hasFailed := func(n *workflow.Node) bool { return n.Boundary == dag && n.Phase.Unsuccessful() }
	return slices.ContainsFunc(r.state.Program.Spec.Templates, isItsTemplate) && slices.ContainsFunc(r.state.Nodes, hasFailed)
}

func (r reasons) isInsideHeld(n *workflow.Node) bool {
	for outer := n.Parent; outer != nil; outer = outer.Parent {
		if outer.Held {
			return r.hasTrueReason(outer)
		}
	}
	return false
}

func (r reasons) saysNoRoom() bool {
	limit, live := r.state.Program.Spec.Parallelism, int64(0)
	for _, n := range r.state.Nodes {
		if n.Pod != nil && !n.Finished() && n.Address == "" {
			live++
		}
	}
	return limit != nil && live >= *limit && r.says("", "the workflow's parallelism")
}

// saysLock wants each lock of the request named, with its place in the lock's own history.
func (r reasons) saysLock(n *workflow.Node) bool {
	for _, request := range r.state.LockRequests() {
		if request.Held || request.Node != n {
			continue
		}
		return !slices.ContainsFunc(request.Locks, func(name string) bool {
			return !r.says("", "lock "+name, placeIn(r.ledger.locks[name], request.Ticket))
		})
	}
	return false
}

func placeIn(l *lock.State, ticket events.Ticket) string {
	if l != nil && slices.ContainsFunc(l.Holders, func(holder *lock.Entry) bool { return holder.Ticket == ticket }) {
		return "just been granted"
	}
	if l == nil || l.Place(ticket) == 0 {
		return "about to queue"
	}
	return fmt.Sprint("in place ", l.Place(ticket), " of")
}

func (r reasons) saysOfPod(n *workflow.Node) bool {
	name, uid := n.Pod.Name, n.Pod.UID
	switch {
	case n.Pod.IsShared():
		return r.saysOfWorker(n)
	case r.says(n.Name, "pod "+name+" to stop"):
		return r.wasToldToStop(n)
	case uid == "":
		return r.saysOfCreate(n)
	case r.says(n.Name, "pod "+name+" to go"):
		found := r.cluster.find(pod.Ref{Owner: r.state.Owner(), Name: name, UID: uid})
		return found == nil || found.DeletionTimestamp != nil
	case r.says(n.Name, "to deliver its outputs"):
		isComplaint := func(line logLine) bool { return strings.HasPrefix(line.text, "wakeline-shim") }
		return slices.ContainsFunc(r.ledger.logs[uid].lines, isComplaint)
	case r.says(n.Name, "pod "+name+" to start"):
		return n.Phase == events.Pending
	case isDaemon(r.state, n):
		return r.ledger.started[uid] && (r.says(n.Name, "as a daemon") || r.says(n.Name, "to be ready"))
	}
	return r.ledger.started[uid] && r.says(n.Name, "pod "+name+" to finish")
}

func (r reasons) wasToldToStop(n *workflow.Node) bool {
	return slices.ContainsFunc(r.history(r.state.Stream.UID), func(record events.Record) bool {
		stop, isStop := record.Event.(events.PodStopRequested)
		return isStop && stop.Node == n.Name
	})
}

// saysOfCreate wants the cluster's latest answer, if a lone process has had the time to commit it, and else any
// that the cluster has given.
func (r reasons) saysOfCreate(n *workflow.Node) bool {
	name := n.Pod.Name
	create := workflow.Effect{Kind: workflow.EffectCreatePod, Target: name}
	if !r.state.Owes(create, r.now) {
		return r.says(n.Name, "pod "+name)
	}
	answers := r.obstacles.answers[podKey(pod.Ref{Owner: r.state.Owner(), Name: name})]
	tells := func(given answer) bool { return given.err != nil && r.says(name, given.err.Error()) }
	if p := r.processes[0]; len(r.processes) == 1 && !p.dead && !p.mustPoll && len(answers) > 0 {
		if last := answers[len(answers)-1]; last.to == p.controller && last.err != nil {
			r.counts["(refusals that had to be told)"]++
			return tells(last)
		}
	}
	// A lookup of its image is part of a create, and may fail as any call does.
	return slices.ContainsFunc(answers, tells) || tells(answer{err: errInjected}) || tells(answer{err: errNoRight}) ||
		r.says(n.Name, "pod "+name+" to be created")
}
