package workflow

import (
	"maps"
	"time"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// The moves that are not recorded as they are. Values that their events hold are left out, and read back from there.

// eventAmong gives the first event of a type, or its zero value.
func eventAmong[E events.Event](records []events.Record) (found E) {
	for _, record := range records {
		if event, is := record.Event.(E); is {
			return event
		}
	}
	return found
}

// outputsAmong gives the outputs with which the records end a node, if they do.
func outputsAmong(records []events.Record, node string) (events.Outputs, bool) {
	for _, record := range records {
		var end events.NodeEnd
		switch e := record.Event.(type) {
		case events.NodeSucceeded:
			end = e.NodeEnd
		case events.NodeFailed:
			end = e.NodeEnd
		case events.NodeErrored:
			end = e.NodeEnd
		}
		if end.Node == node {
			return end.Outputs, true
		}
	}
	return events.Outputs{}, false
}

// reportOf gives as much of a shim's report as the step's template took from it.
func reportOf(outputs events.Outputs) protocol.Report {
	report := protocol.Report{Result: outputs.Result, Parameters: byName(outputs.Parameters)}
	for _, artifact := range outputs.Artifacts {
		report.Artifacts = append(report.Artifacts, artifact.Name)
		report.Checksums = append(report.Checksums, reportedChecksum(artifact.Checksum))
	}
	return report
}

func (i Submit) restored(_ *State, made []events.Record) Input {
	i.Event = eventAmong[events.WorkflowSubmitted](made)
	return i
}

func (i Import) restored(_ *State, made []events.Record) Input {
	i.Event = eventAmong[events.WorkflowImported](made)
	return i
}

func (i Retry) restored(_ *State, made []events.Record) Input {
	retried := eventAmong[events.WorkflowRetried](made)
	i.Parameters, i.Redefinition = byName(retried.Parameters), retried.Redefinition
	return i
}

func (i Mend) restored(_ *State, made []events.Record) Input {
	for _, record := range made {
		if mark, is := record.Event.(events.NodeMarkedDone); is {
			i.marks = append(i.marks, mark)
		}
	}
	return i
}

// restored takes the actor's word for their groups, which the history does not keep.
func (i SetNodes) restored(s *State, made []events.Record) Input {
	for _, n := range i.Selector.among(s.outputs.waitingSuspends()) {
		if n.Approval != nil {
			i.Groups = append(i.Groups, n.Approval.Groups...)
		}
	}
	i.Outputs = map[string]string{}
	for _, record := range made {
		if supplied, is := record.Event.(events.OutputsSupplied); is {
			maps.Copy(i.Outputs, byName(supplied.Parameters))
		}
	}
	return i
}

func (i ImageRead) restored(_ *State, made []events.Record) Input {
	i.Read = eventAmong[events.EntrypointRead](made)
	return i
}

func (i factReported) restored(_ *State, made []events.Record) Input {
	i.fact = made[0].Event
	return i
}

func (i reportUploaded) restored(_ *State, made []events.Record) Input {
	i.Report.outputs = reportOf(eventAmong[events.OutputsReceived](made).Outputs)
	return i
}

// restored gives the observation its pod's UID: one of any other pod would have emitted nothing.
func (seen podObserved) restored(s *State, made []events.Record) Input {
	p := s.pods.byName[seen.Name]
	if p == nil || p.node == nil {
		return seen
	}
	seen.UID = p.UID
	if p.UID == "" {
		seen.UID = eventAmong[events.PodCreated](made).UID
	}
	for _, record := range made {
		if node, part := events.FootprintIn(record.Event); node == p.node.Name {
			seen.Footprint = seen.Footprint.With(part)
		}
	}
	if seen.Report != nil {
		outputs, _ := outputsAmong(made, p.node.Name)
		seen.Report.outputs = reportOf(outputs)
	}
	return seen
}

type recordedAdvance struct {
	Node       string `json:"node"`
	PodChecked bool   `json:"podChecked,omitzero"`
}

func (m advanceNode) recorded() Input { return recordedAdvance{m.node.Name, m.podChecked} }

func (m recordedAdvance) decide(s *State) {
	n := s.Node(m.Node)
	if n == nil || !s.throttle.mayMove() {
		return
	}
	if p := n.Pod; p != nil && m.PodChecked {
		p.verifiedAt = s.journal.now
		defer func() { p.verifiedAt = time.Time{} }()
	}
	s.runner.advance(n)
}

// recordedCacheFound has the shape of an entry's outputs and none of their values, which are another run's unless the
// node took them.
type recordedCacheFound struct {
	Node  string             `json:"node"`
	Key   events.CacheKey    `json:"key"`
	Entry *events.CacheEntry `json:"entry,omitzero"`
}

func (i CacheFound) recorded() Input {
	found := recordedCacheFound{Node: i.Request.Node, Key: i.Request.Key}
	if i.Entry != nil {
		found.Entry = new(*i.Entry)
		found.Entry.Outputs = shapeOf(i.Entry.Outputs)
	}
	return found
}

func shapeOf(outputs events.Outputs) (shape events.Outputs) {
	if outputs.Result != nil {
		shape.Result = new("")
	}
	for _, parameter := range outputs.Parameters {
		shape.Parameters = append(shape.Parameters, events.Parameter{Name: parameter.Name})
	}
	for _, artifact := range outputs.Artifacts {
		shape.Artifacts = append(shape.Artifacts, events.Artifact{Name: artifact.Name, GC: artifact.GC})
	}
	return shape
}

func (i recordedCacheFound) restored(_ *State, made []events.Record) Input {
	if taken, isHit := outputsAmong(made, i.Node); isHit && i.Entry != nil {
		i.Entry.Outputs = taken
	}
	return i
}

func (i recordedCacheFound) decide(s *State) {
	CacheFound{Request: ReadCache{Node: i.Node, Key: i.Key}, Entry: i.Entry}.decide(s)
}
