package workflow

import (
	"cmp"

	"github.com/wakeline/wakeline/events"
)

// finisher ends nodes, with all that goes into the same commit.
type finisher struct {
	run       *facts
	journal   *journal
	control   *control
	metrics   *metrics
	locks     *lockRequests
	cache     *cache
	artifacts *artifacts
	outputs   *outputRules
}

func (fi *finisher) end(phase events.Phase, end events.NodeEnd) {
	fi.endAs(events.ActorController, phase, end)
}

// endAs is the one way in which a node that has started finishes.
func (fi *finisher) endAs(actor string, phase events.Phase, end events.NodeEnd) {
	n := fi.run.Node(end.Node)
	if n.Pod != nil {
		fi.endMembers(n, phase, reason{cause: end.Cause, message: end.Message})
	}
	switch phase {
	case events.Succeeded:
		end.Cause = ""
		fi.journal.EmitAs(actor, events.NodeSucceeded{NodeEnd: end})
	case events.Failed:
		fi.journal.EmitAs(actor, events.NodeFailed{NodeEnd: end})
	default:
		fi.journal.EmitAs(actor, events.NodeErrored{NodeEnd: end})
	}
	fi.cache.memoize(n)
	fi.locks.release(n.lockRequest)
	fi.metrics.emitOfNode(n, atEnd)
}

func (fi *finisher) fail(n *Node, why reason) { fi.end(events.Failed, why.endOf(n)) }

func (fi *finisher) refuseLocks(c *LockRequest, refusal string) {
	if c.Node == nil || len(c.Node.Children) > 0 {
		fi.control.abort("%s", refusal) // A node that a retry has reopened cannot end before what it contains.
	} else {
		fi.end(events.Error, events.NodeEnd{Node: c.Node.Name, Message: refusal, Cause: events.CauseLockRefused})
	}
}

// endMembers leaves none waiting for a pod that is over.
func (fi *finisher) endMembers(n *Node, phase events.Phase, why reason) {
	for _, child := range n.Children {
		if child.Type == events.NodeContainer && !child.Finished() {
			fi.end(phase, why.endOf(child))
		}
	}
}

// endWithOutputs finishes a Steps or DAG node, with the outputs that can be worked out. One that cannot spoils a
// success, and is only left out of a failure.
func (fi *finisher) endWithOutputs(n *Node, phase events.Phase, why reason) {
	parameters, parametersErr := fi.outputs.passOnParameters(n)
	artifacts, artifactsErr := fi.artifacts.passOn(n)
	if err := cmp.Or(parametersErr, artifactsErr); err != nil && phase == events.Succeeded {
		phase, why = events.Error, reason{cause: events.CauseOutputs, message: err.Error()}
	}
	end := why.endOf(n)
	end.Outputs = events.Outputs{Parameters: parameters, Artifacts: artifacts}
	fi.end(phase, end)
}
