package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Apply folds one record in. It holds no rule and cannot fail: a record that does not fit the state
// halts the stream, after which only the events that end a halted workflow are heeded.
func (s *State) Apply(record events.Record) {
	s.Version, s.updatedAt = record.Version, record.Time
	if s.CreatedAt.IsZero() {
		s.CreatedAt = record.Time
	}
	defer func() {
		if cause := recover(); cause != nil {
			s.corrupt(fmt.Sprintf("event %d (%s) does not fit the history: %v", record.Version, events.Name(record.Event), cause))
		}
	}()
	if s.applyLifecycle(record.Event, record.Time) || s.halt.corrupt != "" {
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
	s.Warnings.apply(record.Event)
}

// applyLifecycle handles the events that need nothing of the rest of the state.
func (s *State) applyLifecycle(event events.Event, at time.Time) bool {
	switch e := event.(type) {
	case events.Unreadable:
		s.corrupt(fmt.Sprintf("event %d (%s) cannot be read: %s", s.Version, e.Type, e.Cause))
	case events.StreamHalted:
		s.Halted, s.halt.since = e.Reason, at
	case events.StreamResumed:
		s.Halted, s.halt.since = s.halt.corrupt, time.Time{}
	case events.WorkflowAbandoned:
		s.abandon(at)
	case events.ObjectsRemoved:
		s.halt.cleanedUp = true
	case events.WorkflowSucceeded:
		s.finish(events.Succeeded, e.WorkflowEnd, at)
	case events.WorkflowFailed:
		s.finish(events.Failed, e.WorkflowEnd, at)
	case events.WorkflowErrored:
		s.finish(events.Error, e.WorkflowEnd, at)
	case events.WorkflowDeleted, events.TTLExpired:
		s.retire(at)
	case events.EffectFailed:
		s.noteFailure(e, at)
	case events.EffectRecovered:
		delete(s.failures, Effect{Kind: EffectKind(e.Effect), Target: e.Target})
	default:
		return false
	}
	return true
}

func (s *State) applyWorkflow(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		s.submit(e)
	case events.WorkflowImported:
		s.applyImported(e, at)
	case events.WorkflowStarted:
		s.Phase, s.StartedAt, s.Parameters, s.deadline = events.Running, at, e.Parameters, e.Deadline
		if len(e.Labels) > 0 {
			s.Manifest.Metadata.Labels, s.ManifestVersion = spec.Union(s.Manifest.Metadata.Labels, e.Labels), s.Version
		}
	case events.WorkflowSuspended:
		s.setSuspended(true)
	case events.WorkflowResumed:
		s.setSuspended(false)
	case events.WorkflowRetried:
		s.applyRetried(e, at)
	case events.ShutdownRequested:
		s.Manifest.Spec.Shutdown, s.Shutdown, s.ManifestVersion = e.Strategy, e.Strategy, s.Version
		s.beginWindDown(windDown{
			since: at, phase: events.Failed, message: e.Message, podMessage: "workflow shutdown with strategy:  " + e.Strategy,
			final: e.Strategy == spec.ShutdownTerminate,
		})
	case events.DeadlineExceeded:
		s.beginWindDown(windDown{since: at, phase: events.Failed, message: e.Message})
	case events.WorkflowAborted:
		s.beginWindDown(windDown{since: at, phase: events.Error, message: e.Message, final: true})
	}
}

func (s *State) submit(e events.WorkflowSubmitted) {
	s.Manifest, s.ManifestVersion, s.seed, s.Cron = mustDecode[spec.Workflow](e.Manifest), s.Version, e.Seed, e.Cron
	s.Literal, s.queues, s.askRepository, s.logBytes = e.Literal, e.Queues, e.AskRepository, e.LogBytes
	s.Suspended = s.Manifest.Spec.Suspend != nil && *s.Manifest.Spec.Suspend
	s.Program = spec.NewProgram(&s.Manifest.Spec, spec.Library{})
	if e.MergedSpec != nil {
		s.Program.Spec = mustDecode[spec.WorkflowSpec](e.MergedSpec)
	}
	for _, pinned := range e.Templates {
		s.pin(pinned)
	}
	s.reusable = make(map[string]*events.Result, len(e.Reusable))
	for i := range e.Reusable {
		s.reusable[e.Reusable[i].Path] = &e.Reusable[i]
	}
}

func (s *State) pin(pinned events.PinnedTemplate) {
	s.Program.Library[events.Origin{Kind: pinned.Kind, Name: pinned.Name}] = mustDecode[spec.WorkflowSpec](pinned.Spec)
}

func (s *State) finish(phase events.Phase, end events.WorkflowEnd, at time.Time) {
	s.Phase, s.Message, s.FinishedAt, s.ExpiresAt = phase, end.Message, at, end.ExpiresAt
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
	s.Live = false
	s.beginWindDown(windDown{since: at, phase: events.Failed, message: "workflow deleted", final: true})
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
	if p := s.pods[e.Target]; effect.Kind == EffectCreatePod && p != nil {
		p.node.Message = e.Error
	}
}

func mustDecode[T any](encoded json.RawMessage) *T {
	decoded := new(T)
	return must(decoded, json.Unmarshal(encoded, decoded))
}

// must is for what held when the event was written. If it no longer does, Apply halts the stream.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
