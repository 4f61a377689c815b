package workflow

import (
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// EffectKind is a kind of thing that a workflow can be owed. The names are stored in events.EffectFailed.
type EffectKind string

// Effect is one thing that is owed. There is no outbox: it is what the state wants, less what the history says was done.
type Effect struct {
	Kind   EffectKind `json:"kind,omitzero"`
	Target string     `json:"target,omitzero"`
}

// effectRule is all that the domain knows of one kind of effect. A new kind is a type with these methods, an entry in
// effectRules, and a case for its Action where the controller performs them.
type effectRule interface {
	traits() Traits
	// due lists the targets that are owed, and visits no more than limit of a queue.
	due(s *State, now time.Time, limit int) []string
	owed(s *State, target string, now time.Time) bool
	prepare(s *State, target string, settings pod.Settings, now time.Time) (Action, error)
}

// refusable is a rule that can take a permanent failure as an answer. Any other effect is simply tried again.
type refusable interface {
	refused(s *State, failure EffectFailed)
}

// polled is a rule that is owed at times which only one process knows. needed goes by the history alone.
type polled interface{ needed(s *State) bool }

// effectRules are in the order in which effects are offered.
var effectRules = []effectRule{
	removeObjects{}, applyBudget{}, deleteBudget{}, checkPods{}, createObject{}, deleteObject{}, collectArtifacts{},
	readConfigMap{}, readTemplate{}, readRepository{}, readPlugins{}, readCache{},
	stopPod{}, createPod{}, saveLog{}, labelPod{}, deletePod{},
}

var rulesByKind = func() map[EffectKind]effectRule {
	rules := make(map[EffectKind]effectRule, len(effectRules))
	for _, rule := range effectRules {
		rules[rule.traits().Kind] = rule
	}
	return rules
}()

// Traits are what is the same for every effect of a kind.
type Traits struct {
	Kind EffectKind
	// Touches names the sort of object that a target is. Effects that touch one object must not run at once.
	Touches string
	Queue   WorkQueue
	// MustBeTimely is set if the effect, coming late, could undo what has been done meanwhile.
	MustBeTimely bool

	// whenHalted effects are the only ones that a halted workflow is owed.
	whenHalted bool
	// routine effects are left out of Explain unless they fail.
	routine bool
}

// WorkQueue keeps one sort of slow work from holding up another.
type WorkQueue int

// The work queues of effects.
const (
	QueueCleanUp WorkQueue = iota
	QueuePods
	QueueLookups
	QueueChecks
)

// Traits are zero for an unknown kind, which is never owed.
func (e Effect) Traits() Traits {
	if rule, known := rulesByKind[e.Kind]; known {
		return rule.traits()
	}
	return Traits{}
}

// Subject is the object that an effect touches.
type Subject struct{ Sort, Name string }

// Subject is the same for effects that must not run at once.
func (e Effect) Subject() Subject {
	if sort := e.Traits().Touches; sort != "" {
		return Subject{sort, e.Target}
	}
	return Subject{string(e.Kind), e.Target}
}

// Owed lists the effects that are due, at most limit of each kind.
func (s *State) Owed(now time.Time, limit int) []Effect {
	var effects []Effect
	for _, rule := range effectRules {
		traits := rule.traits()
		if traits.whenHalted != (s.Halted != "") {
			continue
		}
		for _, target := range rule.due(s, now, limit) {
			effects = append(effects, Effect{traits.Kind, target})
		}
	}
	return effects
}

// Owes reports whether an effect is due.
func (s *State) Owes(effect Effect, now time.Time) bool {
	rule, known := rulesByKind[effect.Kind]
	return known && rule.traits().whenHalted == (s.Halted != "") && rule.owed(s, effect.Target, now)
}

// Prepare turns an owed effect into its action. An error is a permanent, final failure of the effect.
func (s *State) Prepare(effect Effect, settings pod.Settings, now time.Time) (Action, error) {
	rule, known := rulesByKind[effect.Kind]
	if !known {
		return nil, fmt.Errorf("there is no effect of the kind %q", effect.Kind)
	}
	s.resolution.resolve()
	s.costs.open()
	defer s.costs.close()
	return rule.prepare(s, effect.Target, settings, now)
}

// once is what is due of an effect that has no target.
func once(owed bool) []string {
	if owed {
		return []string{""}
	}
	return nil
}

// EffectDone says that an effect was performed, and what came of it.
type EffectDone struct {
	Effect Effect
	// Result is what was learnt, for Decide to weigh. Fact is instead an event to record as it is.
	Result Input
	Fact   events.Event
}

func (i EffectDone) decide(s *State) {
	s.take(effectRecovered{i.Effect})
	if i.Result != nil {
		s.take(i.Result)
	} else {
		s.take(factReported{i.Effect, i.Fact})
	}
}

type effectRecovered struct{ Effect }

func (i effectRecovered) decide(s *State) {
	if _, hadFailed := s.failures.byEffect[i.Effect]; hadFailed {
		s.journal.Emit(events.EffectRecovered{Effect: string(i.Kind), Target: i.Target})
	}
}

type factReported struct {
	Effect
	fact events.Event
}

func (i factReported) decide(s *State) {
	if s.Owes(i.Effect, s.journal.now) {
		s.journal.Emit(i.fact)
	}
}

// EffectFailed says that an effect could not be performed. It stays owed, unless the failure is permanent and the
// workflow can take it as an answer.
type EffectFailed struct {
	Effect Effect `json:"effect,omitzero"`
	Error  string `json:"error,omitzero"`
	// Permanent says that trying again will not help. Final says that another attempt of the node will not either.
	Permanent bool `json:"permanent,omitzero"`
	Final     bool `json:"final,omitzero"`
}

func (i EffectFailed) decide(s *State) {
	if !s.Owes(i.Effect, s.journal.now) {
		return
	}
	if rule, takesRefusal := rulesByKind[i.Effect.Kind].(refusable); takesRefusal && i.Permanent {
		rule.refused(s, i)
		return
	}
	i.note(s)
}

// note records the error if it has changed.
func (i EffectFailed) note(s *State) {
	if !sameTrouble(s.failures.byEffect[i.Effect].message, i.Error) {
		s.journal.Emit(events.EffectFailed{Effect: string(i.Effect.Kind), Target: i.Effect.Target, Error: i.Error})
	}
}
