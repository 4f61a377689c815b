package workflow

import (
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

// revision is the work of carrying a retry's parameters into the nodes that it has reopened.
type revision struct {
	run *facts

	// hasChangedParameters stays set: a later retry may reopen a node that started before the change.
	hasChangedParameters bool
	outdated             ordered.Set[*Node]
}

func (rv *revision) apply(event events.Event) {
	switch e := event.(type) {
	case events.WorkflowRetried:
		rv.hasChangedParameters = rv.hasChangedParameters || len(e.Parameters) > 0
		rv.setOutdated(e.Outdated)
	case events.NodesRetried:
		rv.setOutdated(e.Outdated)
	case events.NodeRevised:
		rv.settle(rv.run.Node(e.Node))
	}
}

func (rv *revision) settle(n *Node) { rv.outdated.Remove(n) }

func (rv *revision) setOutdated(names []string) {
	rv.outdated = ordered.Set[*Node]{}
	for _, name := range names {
		rv.outdated.Add(rv.run.Node(name))
	}
}
