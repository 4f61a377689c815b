package workflow

import (
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// State is a workflow's history, and the concerns that index it and decide on it. Its exported fields are for reading.
//
// A concern changes only its own fields, and holds the others that it uses, which are among those above it. Only
// runner, sequencer, retrier and hooks call each other.
type State struct {
	*facts
	Allowance Allowance
	journal   journal
	costs     costs

	// These keep an index, which Apply brings up to date, or answer from one.
	schedule   schedule
	halt       halt
	failures   effectFailures
	futility   futility
	revision   revision
	marks      marks
	control    control
	sizer      sizer
	scopes     scopes
	resolution resolution
	lookups    lookups
	pods       podTracker
	logs       podLogs
	cleanup    cleanup
	budget     budget
	objects    objectSet
	metrics    metrics
	locks      lockRequests
	cache      cache
	artifacts  artifacts
	collection collection
	tree       tree

	// These move nodes, and the workflow as a whole.
	throttle  throttle
	binder    binder
	outputs   outputRules
	finisher  finisher
	builder   podBuilder
	podRules  podRules
	planner   planner
	runner    runner
	sequencer sequencer
	retrier   retrier
	hooks     hooks
	reviser   reviser
	lifecycle lifecycle
	explainer explainer
}

// New is the state of a stream before its first event.
func New(stream events.Stream) *State {
	s := &State{facts: &facts{Workflow: history.New(stream)}}
	s.wireIndexes()
	s.wireRules()
	return s
}

func (s *State) wireIndexes() {
	s.failures = effectFailures{byEffect: map[Effect]failure{}}
	s.revision = revision{run: s.facts}
	s.control = control{run: s.facts, journal: &s.journal, schedule: &s.schedule}
	s.sizer = sizer{run: s.facts, control: &s.control, allowance: &s.Allowance, size: sizeOfState}
	s.scopes = scopes{run: s.facts, sizer: &s.sizer, costs: &s.costs, control: &s.control}
	s.futility = futility{run: s.facts}
	s.resolution = resolution{run: s.facts, scopes: &s.scopes}
	s.lookups = lookups{
		run: s.facts, journal: &s.journal, schedule: &s.schedule, scopes: &s.scopes,
		questions: map[Effect]question{}, entrypoints: map[string]pod.Entrypoint{},
		configMaps: map[events.ConfigMapQuestion]events.ConfigMapRead{},
	}
	s.pods = podTracker{
		run: s.facts, journal: &s.journal, schedule: &s.schedule, control: &s.control,
		byName: map[string]*Pod{},
	}
	s.logs = podLogs{run: s.facts, failures: &s.failures, scopes: &s.scopes, pods: &s.pods}
	s.cleanup = cleanup{run: s.facts, journal: &s.journal, scopes: &s.scopes, pods: &s.pods, logs: &s.logs}
	s.budget = budget{run: s.facts, journal: &s.journal, control: &s.control, scopes: &s.scopes, pods: &s.pods}
	s.objects = objectSet{run: s.facts, control: &s.control, scopes: &s.scopes}
	s.metrics = metrics{run: s.facts, journal: &s.journal, scopes: &s.scopes, gauges: map[string]events.Record{}}
	s.locks = lockRequests{
		run: s.facts, journal: &s.journal, schedule: &s.schedule, scopes: &s.scopes,
		byRequest: map[int]*LockRequest{}, awaited: map[string]int{}, awaitedByUID: map[string]string{},
	}
	s.cache = cache{run: s.facts, journal: &s.journal, scopes: &s.scopes, lookups: &s.lookups}
	s.artifacts = artifacts{run: s.facts, journal: &s.journal, scopes: &s.scopes, lookups: &s.lookups}
	s.collection = collection{
		run: s.facts, journal: &s.journal, scopes: &s.scopes, cleanup: &s.cleanup, artifacts: &s.artifacts,
	}
	s.tree = tree{
		run: s.facts, schedule: &s.schedule, revision: &s.revision, resolution: &s.resolution, lookups: &s.lookups,
		pods: &s.pods, logs: &s.logs, cleanup: &s.cleanup, objects: &s.objects, metrics: &s.metrics,
		collection: &s.collection,
	}
}

func (s *State) wireRules() {
	s.throttle = throttle{
		run: s.facts, journal: &s.journal, schedule: &s.schedule, revision: &s.revision, control: &s.control,
		pods: &s.pods, sizer: &s.sizer, futility: &s.futility,
	}
	s.binder = binder{
		run: s.facts, journal: &s.journal, scopes: &s.scopes, lookups: &s.lookups, artifacts: &s.artifacts,
	}
	s.outputs = outputRules{
		run: s.facts, journal: &s.journal, sizer: &s.sizer, scopes: &s.scopes, pods: &s.pods, artifacts: &s.artifacts,
	}
	s.finisher = finisher{
		run: s.facts, journal: &s.journal, control: &s.control, metrics: &s.metrics, locks: &s.locks,
		cache: &s.cache, artifacts: &s.artifacts, outputs: &s.outputs,
	}
	s.builder = podBuilder{
		run: s.facts, journal: &s.journal, control: &s.control, scopes: &s.scopes, lookups: &s.lookups,
		objects: &s.objects, artifacts: &s.artifacts,
	}
	s.podRules = podRules{
		run: s.facts, journal: &s.journal, control: &s.control, scopes: &s.scopes, pods: &s.pods, logs: &s.logs,
		cleanup: &s.cleanup, tree: &s.tree, outputs: &s.outputs, finisher: &s.finisher, builder: &s.builder,
	}
	s.planner = planner{
		run: s.facts, journal: &s.journal, scopes: &s.scopes, resolution: &s.resolution, artifacts: &s.artifacts,
		builder: &s.builder,
	}
	s.runner = runner{
		run: s.facts, journal: &s.journal, control: &s.control, metrics: &s.metrics, locks: &s.locks,
		cache: &s.cache, tree: &s.tree, throttle: &s.throttle, binder: &s.binder, outputs: &s.outputs,
		finisher: &s.finisher, builder: &s.builder, podRules: &s.podRules, planner: &s.planner,
		sequencer: &s.sequencer, retrier: &s.retrier, hooks: &s.hooks, lookups: &s.lookups, marks: &s.marks,
	}
	s.sequencer = sequencer{
		journal: &s.journal, schedule: &s.schedule, control: &s.control, scopes: &s.scopes, tree: &s.tree,
		throttle: &s.throttle, binder: &s.binder, finisher: &s.finisher, podRules: &s.podRules, runner: &s.runner,
		hooks: &s.hooks,
	}
	s.retrier = retrier{
		journal: &s.journal, control: &s.control, scopes: &s.scopes, metrics: &s.metrics, tree: &s.tree,
		throttle: &s.throttle, finisher: &s.finisher, builder: &s.builder, runner: &s.runner, futility: &s.futility,
	}
	s.hooks = hooks{
		run: s.facts, journal: &s.journal, schedule: &s.schedule, control: &s.control, scopes: &s.scopes,
		lookups: &s.lookups, tree: &s.tree, throttle: &s.throttle, binder: &s.binder, runner: &s.runner,
	}
	s.reviser = reviser{
		run: s.facts, journal: &s.journal, revision: &s.revision, scopes: &s.scopes, cache: &s.cache,
		binder: &s.binder, planner: &s.planner,
	}
	s.lifecycle = lifecycle{
		run: s.facts, journal: &s.journal, halt: &s.halt, control: &s.control, scopes: &s.scopes,
		lookups: &s.lookups, cleanup: &s.cleanup, objects: &s.objects, metrics: &s.metrics, locks: &s.locks,
		tree: &s.tree, throttle: &s.throttle, binder: &s.binder, runner: &s.runner, reviser: &s.reviser,
	}
	s.explainer = explainer{
		run: s.facts, failures: &s.failures, control: &s.control, pods: &s.pods,
		cleanup: &s.cleanup, budget: &s.budget, objects: &s.objects, collection: &s.collection, tree: &s.tree,
		throttle: &s.throttle, futility: &s.futility,
		owes: s.Owes,
	}
}
