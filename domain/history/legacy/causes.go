package legacy

import (
	"strings"

	"github.com/wakeline/wakeline/events"
)

// windDown has the causes of the messages that a workflow which winds down gives to all that it stops.
type windDown map[string]events.Cause

func newWindDown() windDown {
	return windDown{
		"workflow deleted":                            events.CauseShutdown,
		"workflow shutdown with strategy:  Stop":      events.CauseShutdown,
		"workflow shutdown with strategy:  Terminate": events.CauseShutdown,
	}
}

const failFastMessage = "template has failed or errored children and failFast enabled"

// ReadMessage reports whether the message of a node that contains others only passes a failure on, and gives the ID
// of the node that it names, if any. The texts are Argo's.
func ReadMessage(message string) (id string, passesOn bool) {
	if rest, namesChild := strings.CutPrefix(message, "child '"); namesChild {
		return strings.TrimSuffix(rest, "' failed"), true
	}
	return "", message == "" || message == "No more retries left"
}

func (c *Completer) failNode(end events.NodeEnd) events.NodeEnd {
	c.noteOutputs(end)
	n := c.node(end.Node)
	if end.Cause != "" {
		var culprit *node
		if len(end.Culprits) > 0 {
			culprit = c.byName[end.Culprits[0]]
		}
		n.fail(end.Cause, end.Message, culprit)
		return end
	}
	cause, culprit := c.causeOf(n, end)
	if culprit != nil {
		end.Culprits = []string{culprit.name}
	}
	end.Cause = cause
	n.fail(cause, end.Message, culprit)
	return end
}

func (n *node) fail(cause events.Cause, message string, culprit *node) {
	n.cause, n.message, n.culprit = cause, message, culprit
	if n.parent != nil {
		n.parent.failedChild = n
	}
}

func (c *Completer) causeOf(n *node, end events.NodeEnd) (cause events.Cause, culprit *node) {
	id, passesOn := ReadMessage(end.Message)
	hasFailedChild := n.failedChild != nil && n.pod == ""
	switch {
	case c.windDown[end.Message] != "":
		return c.windDown[end.Message], nil
	case n.pod == "" && n.nodeType != events.NodeRetry && id != "" && c.byID[id] != nil:
		return events.CauseStepFailed, c.byID[id]
	case hasFailedChild && end.Message == failFastMessage:
		return events.CauseFailFast, n.failedChild
	case hasFailedChild && (passesOn || end.Message == n.failedChild.message):
		return events.CauseStepFailed, n.failedChild
	case hasFailedChild && n.nodeType == events.NodeRetry:
		return events.CauseRetriesStopped, n.failedChild
	case strings.HasPrefix(end.Message, "timeout: "):
		return events.CauseDeadline, nil
	case n.cause == events.CausePodLost:
		return events.CausePodLost, nil
	case end.ExitCode != nil && *end.ExitCode != 0:
		return events.CausePodFailed, nil
	}
	return events.CauseUnknown, nil
}

// failWorkflow finds the node whose message the workflow has: its root, or else its exit handler.
func (c *Completer) failWorkflow(end events.WorkflowEnd) events.WorkflowEnd {
	if end.Cause != "" {
		return end
	}
	if cause := c.windDown[end.Message]; cause != "" {
		end.Cause = cause
		return end
	}
	end.Cause = events.CauseUnknown
	for _, n := range []*node{c.byName[c.stream.Name], c.exitHandler} {
		if n == nil || n.cause == "" || n.message != end.Message {
			continue
		}
		end.Cause = events.CauseStepFailed
		if n.culprit != nil {
			end.Cause = n.cause
		}
		for visited := map[*node]bool{}; n.culprit != nil && !visited[n]; n = n.culprit {
			visited[n] = true
		}
		end.FailedStep = &events.FailedStep{Node: n.name, Cause: n.cause, Message: n.message}
		break
	}
	return end
}

// CauseOfSkip gives the cause of a cron's skipped tick from its reason.
func CauseOfSkip(reason string) events.Cause {
	if strings.HasPrefix(reason, "when ") {
		return events.CauseWhenFalse
	}
	return ""
}
