package workflow

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/wakeline/wakeline/events"
)

// inputsOfNext recovers what may have come from outside to make the next record, the likeliest first. It gives
// nothing for a record that the rules must make by themselves.
func (r *Replay) inputsOfNext() []Input {
	next := r.ahead[0]
	if commands := r.commandsOf(next); commands != nil {
		return commands
	}
	for _, recoverInput := range []func(events.Record) Input{r.outcomeOf, r.observationOf} {
		if input := recoverInput(next); input != nil {
			return []Input{input}
		}
	}
	if isDecided(next.Event) {
		return nil
	}
	return []Input{recordedFact{next}}
}

// isDecided lists what only the rules make, or only an input that is recovered here. Any other event is a
// fact from outside, and is taken as it is.
func isDecided(event events.Event) bool {
	switch event.(type) {
	case events.WorkflowStarted, events.WorkflowSucceeded, events.WorkflowFailed, events.WorkflowErrored, events.DeadlineExceeded,
		events.WorkflowAborted, events.WorkflowAbandoned, events.TTLExpired,
		events.NodeStarted, events.NodeSkipped, events.NodeOmitted, events.NodeRejected, events.NodeAdmitted, events.LoopExpanded,
		events.NodeSucceeded, events.NodeFailed, events.NodeErrored, events.HooksFinished, events.ProgressReported,
		events.NodeRevised, events.LoopRevised, events.NodesWithdrawn,
		events.RetryScheduled, events.BackoffElapsed, events.RetriesExhausted,
		events.PodCreated, events.PodWaiting, events.PodRunning, events.PodTerminating, events.PodLost, events.PodReplaced,
		events.PodStopRequested, events.PodSignalled, events.PodCleanupScheduled, events.ContainerRunning, events.DaemonReady,
		events.OutputsReceived, events.OutputsUndelivered, events.PDBTranslated, events.ArtifactGCStarted, events.MetricsEmitted,
		events.ConfigMapRequested, events.TemplateRequested, events.RepositoryRequested,
		events.LockRequested, events.LockAwaited, events.LockAcquired, events.LockReleased,
		events.CacheRequested, events.CacheRead, events.OutputsMemoized:
		return true
	}
	return false
}

// recordedFact emits its record. Without an event it does nothing.
type recordedFact struct{ events.Record }

func (i recordedFact) decide(d *decision) {
	if i.Event != nil {
		d.EmitAs(i.Actor, i.Event)
	}
}

func (r *Replay) commandsOf(next events.Record) []Input {
	actor := next.Actor
	switch e := next.Event.(type) {
	case events.WorkflowSubmitted:
		return []Input{Submit{Actor: actor, Event: e}}
	case events.ShutdownRequested:
		return []Input{Shutdown{Actor: actor, Strategy: e.Strategy, Message: e.Message}}
	case events.WorkflowAbandoned:
		if r.state.Live {
			return []Input{Shutdown{Actor: actor}}
		}
	case events.WorkflowDeleted:
		return []Input{Delete{Actor: actor}}
	case events.StreamHalted:
		return []Input{Halt{Reason: e.Reason}}
	case events.StreamResumed:
		return []Input{Resume{}}
	case events.WorkflowSuspended:
		return []Input{Suspend{Actor: actor}}
	case events.WorkflowResumed:
		return []Input{ResumeAll{Actor: actor}, Unsuspend{Actor: actor}}
	case events.WorkflowRetried:
		plain := Retry{Actor: actor, Parameters: byName(e.Parameters)}
		return []Input{plain, Retry{Actor: actor, Parameters: plain.Parameters, RestartSuccessful: true, Selector: r.selectorOf(e)}}
	case events.OutputsSupplied:
		return []Input{SetNodes{Actor: actor, Selector: selectNames(e.Node), Message: e.Message, Outputs: byName(e.Parameters)}}
	}
	if phase, end := endOf(next.Event); phase != "" && actor != events.ActorController {
		return []Input{SetNodes{Actor: actor, Selector: selectNames(end.Node), Phase: phase, Message: end.Message}}
	}
	return nil
}

// selectorOf stands in for a retry's selector, which is not recorded. One that picked a node of an earlier
// attempt shows only in that the Retry node was reopened.
func (r *Replay) selectorOf(e events.WorkflowRetried) Selector {
	names := append([]string(nil), e.Removed...)
	for _, name := range e.Reopened {
		if n := r.state.nodes[name]; n != nil && n.retry != nil && len(n.Children) > 1 {
			names = append(names, n.Children[0].Name)
		}
	}
	return selectNames(names...)
}

type nameSelector struct {
	fields.Selector
	names map[string]bool
}

func (s nameSelector) Matches(facts fields.Fields) bool { return s.names[facts.Get("name")] }

func selectNames(names ...string) Selector {
	terms := nameSelector{fields.OneTermEqualSelector("name", strings.Join(names, " or ")), map[string]bool{}}
	for _, name := range names {
		terms.names[name] = true
	}
	return Selector{terms}
}

// outcomeOf recovers the outcome of an effect, or a lock's answer.
func (r *Replay) outcomeOf(next events.Record) Input {
	done := func(effect Effect) Input { return EffectDone{Effect: effect, Fact: next.Event} }
	switch e := next.Event.(type) {
	case events.EffectFailed:
		return EffectFailed{Effect: Effect{EffectKind(e.Effect), e.Target}, Error: e.Error}
	case events.EffectRecovered:
		return EffectDone{Effect: Effect{EffectKind(e.Effect), e.Target}, Result: recordedFact{}}
	case events.PDBCreated:
		return BudgetApplied{MinAvailable: e.MinAvailable}
	case events.PDBUpdated:
		return BudgetApplied{MinAvailable: e.MinAvailable}
	case events.PDBDeleted:
		return done(Effect{Kind: EffectDeleteBudget})
	case events.PodDeleted:
		return done(Effect{EffectDeletePod, e.Pod})
	case events.ObjectCreated:
		return done(Effect{EffectCreateObject, e.Kind + "/" + e.Name})
	case events.ObjectDeleted:
		return done(Effect{EffectDeleteObject, e.Kind + "/" + e.Name})
	case events.ObjectsRemoved:
		return done(Effect{Kind: EffectRemoveObjects})
	case events.ConfigMapRead:
		return done(configMapEffect(e.ConfigMapQuestion))
	case events.TemplateRead:
		return done(templateEffect(e.Origin))
	case events.RepositoryRead:
		return done(repositoryEffect)
	case events.CacheRead:
		return r.cacheAnswerOf(e)
	case events.LockAwaited:
		return r.lockAnswerOf(e.Request)
	case events.LockAcquired:
		return r.lockAnswerOf(e.Request)
	}
	return nil
}

func (r *Replay) lockAnswerOf(request int) Input {
	if c := r.state.claims.byRequest[request]; c == nil || c.Held {
		return nil
	}
	return recordedFact{r.ahead[0]}
}

func (r *Replay) cacheAnswerOf(e events.CacheRead) Input {
	n := r.state.nodes[e.Node]
	switch {
	case n == nil || n.Memo == nil:
		return nil
	case !e.Hit:
		return EffectDone{Effect: cacheEffect(n), Fact: e} // The entry that would not do is not recorded.
	}
	_, end := endOf(r.eventAhead(1))
	entry := &CacheEntry{CacheEntrySaved: events.CacheEntrySaved{Outputs: end.Outputs, ExitCode: end.ExitCode}}
	name, savedAt, _ := strings.Cut(strings.TrimPrefix(e.Reason, "saved by "), " at ")
	if entry.Workflow.Name = name; name == r.state.Stream.Name {
		entry.Workflow.UID = r.state.Stream.UID
	}
	// Only the second is recorded. A reason that does not parse then differs from today's.
	second, _ := time.Parse(time.RFC3339, savedAt)
	entry.SavedAt = second.Add(time.Second - time.Nanosecond)
	return CacheFound{Request: ReadCache{Node: n.Name, Key: n.Memo.CacheKey}, Entry: entry}
}

// refusalsOfNext are the refusals from outside that look like the rules' own errors, and so are tried last.
func (r *Replay) refusalsOfNext() (refusals []Input) {
	s := r.state
	if phase, end := endOf(r.ahead[0].Event); phase == events.Error && s.nodes[end.Node] != nil {
		return []Input{claimRefused{s.nodes[end.Node].claim, end.Message}}
	}
	aborted, is := r.ahead[0].Event.(events.WorkflowAborted)
	if !is {
		return nil
	}
	switch subject, cause, _ := strings.Cut(aborted.Message, ": "); {
	case subject == "podDisruptionBudget":
		return []Input{EffectFailed{Effect: Effect{Kind: EffectApplyBudget}, Error: cause, Permanent: true}}
	case s.object(subject) != nil:
		return []Input{EffectFailed{Effect: Effect{EffectCreateObject, subject}, Error: cause, Permanent: true}}
	}
	for c := range s.claims.open.all() {
		refusals = append(refusals, claimRefused{c, aborted.Message})
	}
	return refusals
}

// claimRefused is what GrantClaims makes of a lock that cannot be had.
type claimRefused struct {
	claim  *Claim
	reason string
}

func (i claimRefused) decide(d *decision) {
	if i.claim != nil && !i.claim.Held && !i.claim.released {
		d.refuseClaim(i.claim, i.reason)
	}
}

// eventAhead is nil past the end of the instant.
func (r *Replay) eventAhead(distance int) events.Event {
	if distance >= len(r.ahead) {
		return nil
	}
	return r.ahead[distance].Event
}

// endOf gives no phase for an event that does not end a node.
func endOf(event events.Event) (events.Phase, events.NodeEnd) {
	switch e := event.(type) {
	case events.NodeSucceeded:
		return events.Succeeded, e.NodeEnd
	case events.NodeFailed:
		return events.Failed, e.NodeEnd
	case events.NodeErrored:
		return events.Error, e.NodeEnd
	}
	return "", events.NodeEnd{}
}
