package workflow

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

const (
	// futilePatience is how many attempts in a row may get nowhere before the next waits, whatever the strategy says.
	futilePatience                       = 5
	firstFutilePause, longestFutilePause = time.Second, time.Minute
	// maxTooDeep is how often a workflow may reach MaxDepth with no pod created in between. Only a recursion that
	// branches and has no end does so.
	maxTooDeep = 1_000
)

// futility keeps count of retries and recursions that get nowhere. No pod runs in them, so nothing else slows them down.
type futility struct {
	run *facts

	streaks map[*Node]streak
	// stuck are the Retry nodes whose streak is past futilePatience, and in which no pod has run since.
	stuck   ordered.Set[*Node]
	tooDeep int
}

// streak is a Retry node's attempts that got nowhere, in a row.
type streak struct {
	attempts int
	since    time.Time
	// message is what the last one ended with, at its innermost.
	message string
}

func (fu *futility) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.RetryScheduled:
		fu.count(fu.run.Node(e.Node), e.Futile, at)
	case events.RetriesExhausted:
		fu.forget(fu.run.Node(e.Node))
	case events.NodeSucceeded:
		if len(fu.streaks) > 0 {
			fu.forget(fu.run.Node(e.Node))
		}
	case events.NodeRejected:
		if fu.run.Node(e.Node).depth >= MaxDepth {
			fu.tooDeep++
		}
	case events.PodCreated, events.WorkerAssigned:
		fu.tooDeep = 0
	case events.PodRunning:
		for n := fu.run.Node(e.Node); n != nil && fu.stuck.Len() > 0; n = n.Parent {
			fu.stuck.Remove(n)
		}
	case events.WorkflowRetried:
		*fu = futility{run: fu.run}
	}
}

func (fu *futility) count(n *Node, attempts int, at time.Time) {
	if attempts == 0 {
		fu.forget(n)
		return
	}
	if fu.streaks == nil {
		fu.streaks = map[*Node]streak{}
	}
	fu.streaks[n] = streak{attempts, cmp.Or(fu.streaks[n].since, at), n.lastChild().Blamed(1)[0].Message}
	if attempts >= futilePatience {
		fu.stuck.Add(n)
	}
}

func (fu *futility) forget(n *Node) {
	delete(fu.streaks, n)
	fu.stuck.Remove(n)
}

// streakAfter is a Retry node's, with its last attempt. Retries inside that count too, or nested ones would multiply.
func (fu *futility) streakAfter(n *Node) int {
	last := n.lastChild()
	if last.Blamed(1)[0].Cause != events.CausePodRefused && last.hasWorked() {
		return 0
	}
	return fu.streaks[n].attempts + 1 + last.nestedRetries()
}

// hasWorked reports whether a pod has run in a finished node, or a step has been suspended for a while.
func (n *Node) hasWorked() bool {
	switch {
	case n.Pod != nil:
		return n.Pod.ran || n.ExitCode != nil || n.Phase == events.Succeeded
	case n.suspension != nil:
		return n.FinishedAt.Sub(n.StartedAt) >= firstFutilePause
	}
	return slices.ContainsFunc(n.Children, (*Node).hasWorked)
}

// nestedRetries is the most that lie on one path down from a node that has failed.
func (n *Node) nestedRetries() (most int) {
	for _, child := range n.Children {
		if child.Phase.Unsuccessful() {
			most = max(most, child.nestedRetries())
		}
	}
	if n.retry != nil {
		most += max(0, len(n.Children)-1)
	}
	return most
}

// futilePause is the least wait after a streak of that many attempts.
func futilePause(attempts int) time.Duration {
	if attempts < futilePatience {
		return 0
	}
	const mostDoublings = 10
	return min(firstFutilePause<<min(attempts-futilePatience, mostDoublings), longestFutilePause)
}

func (st streak) String() string {
	return fmt.Sprintf("%d attempts in a row have got nowhere, and the last ended with: %s", st.attempts, st.message)
}

func (fu *futility) trouble() *explain.Trouble {
	for n := range fu.stuck.All() {
		if st := fu.streaks[n]; !n.Finished() && !fu.run.Finished() {
			return &explain.Trouble{
				Kind: explain.TroubleFutile, Subject: expression.Abbreviate(n.Name),
				Reason: expression.Abbreviate(st.String()), Since: st.since,
			}
		}
	}
	return nil
}
