package workflow

import (
	"slices"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// HasHadPod reports whether any of the workflow's pods has been created.
func (s *State) HasHadPod() bool { return s.pods.anyCreated }

// Collecting reports whether a pod is deleting artifacts.
func (s *State) Collecting() bool { return s.collection.isRunning() }

// RealtimeGauges gives the records that started the gauges which are still counting.
func (s *State) RealtimeGauges() []events.Record { return s.metrics.realtimeGauges() }

// PodLabels are those that the manifest gives a node's pod, whether or not that still exists.
func (s *State) PodLabels(n *history.Node) labels.Set {
	s.resolution.resolve()
	if indexed := s.indexed(n); indexed != nil {
		return s.scopes.podLabels(indexed)
	}
	return nil
}

// Questions are the outputs that a user has yet to supply to a Suspend node. The Value of each is what it would
// be left to itself.
func (s *State) Questions(node string) []spec.Parameter {
	s.resolution.resolve()
	return s.outputs.questions(node)
}

// Results are the pods' that a memoized resubmission can take over.
func (s *State) Results(changesParameters bool) []events.Result {
	s.resolution.resolve()
	return s.cache.results(changesParameters)
}

// EntryFor gives what must be saved in the transaction of an OutputsMemoized.
func (s *State) EntryFor(memoized events.OutputsMemoized) events.CacheEntrySaved {
	n := s.Node(memoized.Node)
	run := events.Run{Name: s.Stream.Name, UID: s.Stream.UID}
	return events.CacheEntrySaved{Workflow: run, Outputs: n.Outputs, ExitCode: n.ExitCode}
}

// LockRequests gives those that wait or hold, the oldest first.
func (s *State) LockRequests() []*LockRequest { return slices.Collect(s.locks.open.All()) }

// AwaitedLocks names those that some request waits for, up to as many as are worth loading for Explain.
func (s *State) AwaitedLocks() []string {
	names := s.locks.awaitedNames()
	return names[:min(len(names), spec.MaxLocks)]
}

// MendingOf says whether Mend would take one node, and which outputs marking it as done asks for.
func (s *State) MendingOf(n *history.Node, by history.Approver) (mending Mending) {
	mend := Mend{Actor: by.Name, Groups: by.Groups, Selector: Selector{fields.OneTermEqualSelector("id", n.ID)}}
	s.resolution.resolve()
	steps := mend.steps(s)
	if len(steps) == 0 {
		return mending
	}
	mending.IsFailedStep, mending.WhyNotRetry = true, s.Check(mend)
	mend.Done = &Done{Reason: "any", Outputs: map[string]string{}}
	if steps[0].routine != nil {
		mending.Outputs = s.outputs.askedOfDone(steps[0]).Parameters
	}
	for _, asked := range mending.Outputs {
		mend.Done.Outputs[asked.Name] = ""
	}
	mending.WhyNotDone = s.Check(mend)
	return mending
}

// Mending is what can be done about a step.
type Mending struct {
	IsFailedStep            bool
	WhyNotRetry, WhyNotDone error
	Outputs                 []spec.Parameter
}
