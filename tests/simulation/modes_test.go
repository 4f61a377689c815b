package simulation

import (
	"slices"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// The mode is a parameter that every template passes on to those that it calls, and that retries change. Loops,
// conditions and memoize keys read it.
const (
	modeName = "mode"
	modeTag  = "{{inputs.parameters.mode}}"
)

var modes = []string{"[1, 2]", "[2]", "[3,2,2]", "[]"}

func modeInput() spec.Parameter {
	return spec.Parameter{Name: modeName, Default: new("{{workflow.parameters.mode}}")}
}

// checkModes sees that no node starts with a value that a retry has replaced.
func (w *world) checkModes(history []events.Record) {
	var mode events.Parameter
	isMode := func(p events.Parameter) bool { return p.Name == modeName }
	for _, record := range history {
		switch e := record.Event.(type) {
		case events.WorkflowStarted:
			if at := slices.IndexFunc(e.Parameters, isMode); at >= 0 {
				mode = e.Parameters[at]
			}
		case events.NodeStarted:
			if at := slices.IndexFunc(e.Inputs, isMode); at >= 0 && e.Inputs[at].Value != mode.Value {
				w.fail("%s started in mode %s, and the workflow's is %s", e.Node, e.Inputs[at].Value, mode.Value)
			}
		}
	}
}
