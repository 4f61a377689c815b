package workflow

import (
	"fmt"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/events"
)

// sharedStep completes the wait of a step that is for a worker.
func sharedStep(n *Node, wait explain.Wait) explain.Wait {
	p := n.Pod
	switch {
	case p.stop != nil && p.Worker != "":
		wait.For = fmt.Sprintf("worker %s to stop it: %s", p.Worker, p.stop.reason)
		wait.Since, wait.Next = p.stop.since, "the step fails, at the latest"
	case p.isQueued():
		wait.For = fmt.Sprintf("a worker of its pool, which has at most %d", p.Pool.Max)
		if delay := p.among.queued.First().node.Message; delay != "" {
			wait.For, wait.Trouble = "a worker of its pool: "+delay, true
		}
	case n.Phase == events.Pending:
		wait.For = "worker " + p.Worker + " to start it"
	default:
		wait.For = "worker " + p.Worker + " to finish it"
	}
	return wait
}
