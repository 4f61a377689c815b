package workflow

import (
	"fmt"

	"github.com/wakeline/wakeline/events"
)

// mostCulprits bounds what a failure of many steps adds to the history.
const mostCulprits = 3

// reason is why a node fails, or starts nothing more. The zero value is none.
type reason struct {
	cause   events.Cause
	message string
	// culprits are the nodes whose failure it passes on.
	culprits []*Node
}

func (r reason) given() bool { return r.cause != "" }

func (r reason) endOf(n *Node) events.NodeEnd {
	end := events.NodeEnd{Node: n.Name, Message: r.message, Cause: r.cause}
	for _, culprit := range r.culprits[:min(len(r.culprits), mostCulprits)] {
		end.Culprits = append(end.Culprits, culprit.Name)
	}
	return end
}

// childFailed has Argo's message, which names the first of the nodes. Without any, it is no reason.
func childFailed(failed ...*Node) reason {
	if len(failed) == 0 {
		return reason{}
	}
	return reason{events.CauseStepFailed, fmt.Sprintf("child '%s' failed", failed[0].ID), failed}
}

// passOn makes a finished node's reason that of the node around it.
func passOn(inner *Node) reason {
	passed := reason{cause: inner.Cause, message: inner.Message}
	if len(inner.Culprits) > 0 {
		passed.culprits = []*Node{inner}
	}
	return passed
}

// blame is the end of a workflow that goes as its root has, or one of the root's hooks.
func blame(n *Node) events.WorkflowEnd {
	end := events.WorkflowEnd{Message: n.Message}
	if !n.Phase.Unsuccessful() {
		return end
	}
	end.Cause = events.CauseStepFailed
	if len(n.Culprits) > 0 {
		end.Cause = n.Cause
	}
	step := n.Blamed(1)[0]
	end.FailedStep = &events.FailedStep{Node: step.Name, Cause: step.Cause, Message: step.Message}
	return end
}
