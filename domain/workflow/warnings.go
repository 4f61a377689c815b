package workflow

import (
	"slices"

	"github.com/wakeline/wakeline/events"
)

// maxWarnings bounds what warnings add to one history.
const maxWarnings = 50

// warn records each text once, so that a loop of a thousand does not repeat it.
func (pb *podBuilder) warn(n *Node, text string) {
	isKnown := slices.ContainsFunc(pb.run.Warnings, func(warned events.NodeWarned) bool { return warned.Warning == text })
	if len(pb.run.Warnings) < maxWarnings && !isKnown {
		pb.journal.Emit(events.NodeWarned{Node: n.Name, Warning: text})
	}
}
