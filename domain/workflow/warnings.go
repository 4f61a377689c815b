package workflow

import (
	"slices"

	"github.com/wakeline/wakeline/events"
)

// maxWarnings bounds what warnings add to one history.
const maxWarnings = 50

// Warnings are what a workflow's nodes were warned of, each with the first node that it applied to.
type Warnings []events.NodeWarned

func (w *Warnings) apply(event events.Event) {
	if warned, is := event.(events.NodeWarned); is {
		*w = append(*w, warned)
	}
}

func (w Warnings) has(text string) bool {
	return slices.ContainsFunc(w, func(warned events.NodeWarned) bool { return warned.Warning == text })
}

// warn records each text once, so that a loop of a thousand does not repeat it.
func (d *decision) warn(n *Node, text string) {
	if len(d.Warnings) < maxWarnings && !d.Warnings.has(text) {
		d.Emit(events.NodeWarned{Node: n.Name, Warning: text})
	}
}
