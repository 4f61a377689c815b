package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Apply folds one record into the history, and brings the index up to date. It holds no rule and cannot fail: a
// record that does not fit halts the stream, after which only the events that end a halted workflow are heeded.
func (s *State) Apply(record events.Record) {
	s.Workflow.Apply(record)
	s.Halted = cmp.Or(s.Workflow.Halted, s.halt.corrupt)
	if s.Fault != "" {
		s.corrupt(s.Fault)
	}
	defer func() {
		if cause := recover(); cause != nil {
			name := events.Name(record.Event)
			s.corrupt(fmt.Sprintf("event %d (%s) does not fit the history: %v", record.Version, name, cause))
		}
	}()
	s.applyLifecycle(record.Event, record.Time)
	if s.halt.corrupt != "" {
		return
	}
	s.applyWorkflow(record.Event, record.Time)
	s.applyNode(record.Event, record.Time)
	s.applyRevision(record.Event, record.Time)
	s.applyPod(record.Event, record.Time)
	s.applyBudget(record.Event)
	s.applyLookup(record.Event)
	s.applyLock(record.Event, record.Time)
	s.applyLog(record.Event)
	s.applyDelivery(record.Event, record.Time)
	s.applyMemo(record.Event)
	s.applyObject(record.Event)
	s.applyCollection(record.Event, record.Time)
	s.applyMetrics(record)
}

// applyLifecycle handles the events that need nothing of the rest of the state.
func (s *State) applyLifecycle(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.StreamHalted:
		s.halt.since = at
	case events.StreamResumed:
		s.halt.since = time.Time{}
	case events.WorkflowAbandoned:
		s.halt.abandoned = true
		s.finish()
	case events.ObjectsRemoved:
		s.halt.cleanedUp = true
	case events.WorkflowSucceeded, events.WorkflowFailed, events.WorkflowErrored:
		s.finish()
	case events.WorkflowDeleted, events.TTLExpired:
		s.retire(at)
	case events.EffectFailed:
		s.noteFailure(e, at)
	case events.EffectRecovered:
		delete(s.failures, Effect{Kind: EffectKind(e.Effect), Target: e.Target})
	}
}

func (s *State) applyWorkflow(event events.Event, at time.Time) {
	if s.Definition.Version == s.Version && s.Imported == nil {
		s.Manifest = decode[spec.Workflow](&s.resolution, "the manifest", s.Definition.Manifest)
	}
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		s.submit(e)
	case events.WorkflowImported:
		s.applyImported(e)
	case events.WorkflowStarted:
		s.deadline = e.Deadline
	case events.WorkflowRetried:
		s.applyRetried(e, at)
	case events.ShutdownRequested:
		s.beginWindDown(windDown{
			since: at, phase: events.Failed, cause: events.CauseShutdown, final: e.Strategy == spec.ShutdownTerminate,
			message: e.Message, podMessage: "workflow shutdown with strategy:  " + e.Strategy,
		})
	case events.DeadlineExceeded:
		s.beginWindDown(windDown{since: at, phase: events.Failed, cause: events.CauseDeadline, message: e.Message})
	case events.WorkflowAborted:
		s.beginWindDown(windDown{
			since: at, phase: events.Error, cause: events.CauseAborted, message: e.Message, final: true,
		})
	}
}

func (s *State) submit(e events.WorkflowSubmitted) {
	s.seed, s.Literal, s.queues, s.askRepository, s.logBytes = e.Seed, e.Literal, e.Queues, e.AskRepository, e.LogBytes
	s.predatesGlobals = e.Outline == nil
	s.Program = spec.NewProgram(s.specThatRuns(), spec.Library{})
	for _, pinned := range e.Templates {
		s.pin(pinned)
	}
	s.reusable = make(map[string]*events.Result, len(e.Reusable))
	for i := range e.Reusable {
		s.reusable[e.Reusable[i].Path] = &e.Reusable[i]
	}
}

// specThatRuns is empty if it cannot be decoded.
func (s *State) specThatRuns() *spec.WorkflowSpec {
	if merged := s.Definition.MergedSpec; merged != nil {
		decoded := decode[spec.WorkflowSpec](&s.resolution, "the merged spec", merged)
		return cmp.Or(decoded, &spec.WorkflowSpec{})
	}
	return &cmp.Or(s.Manifest, &spec.Workflow{}).Spec
}

func (s *State) pin(pinned events.PinnedTemplate) {
	origin := events.Origin{Kind: pinned.Kind, Name: pinned.Name}
	s.Program.Library[origin] = decode[spec.WorkflowSpec](&s.resolution, "the template "+pinned.Name, pinned.Spec)
}

func (s *State) finish() {
	s.lookups.open, s.starved = queue[Effect]{}, queue[*Node]{}
	clear(s.gauges)
}

// beginWindDown keeps the first cause, unless a later one also stops exit handlers.
func (s *State) beginWindDown(cause windDown) {
	if s.Finished() || s.windDown.final || (s.windingDown() && !cause.final) {
		return
	}
	// One that has not had its turn runs nothing at all.
	cause.podMessage, cause.final = cmp.Or(cause.podMessage, cause.message), cause.final || s.StartedAt.IsZero()
	s.windDown = cause
	for _, n := range s.Nodes {
		if !n.isOver() {
			s.agenda.add(n)
		}
	}
}

// retire makes every pod unwanted. One that is still running is deleted as its node is stopped.
func (s *State) retire(at time.Time) {
	s.beginWindDown(windDown{
		since: at, phase: events.Failed, cause: events.CauseShutdown, message: "workflow deleted", final: true,
	})
	for _, n := range s.allNodes() {
		if n.Pod != nil && n.Finished() {
			s.scheduleDeletion(n.Pod, at, at)
		}
	}
}

func (s *State) noteFailure(e events.EffectFailed, at time.Time) {
	effect := Effect{Kind: EffectKind(e.Effect), Target: e.Target}
	noted, known := s.failures[effect]
	if !known {
		noted.since = at
	}
	noted.message = e.Error
	s.failures[effect] = noted
}

func mustDecode[T any](encoded json.RawMessage) *T {
	decoded := new(T)
	return must(decoded, json.Unmarshal(encoded, decoded))
}

// must is for what cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
