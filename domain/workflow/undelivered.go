package workflow

import (
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/events"
)

const (
	// deliveryPatience is how long a Wakeline that is well watches a shim fail to reach it before it ends the step.
	deliveryPatience = 5 * time.Minute
	// longestSilence between two complaints still counts as watching.
	longestSilence = 45 * time.Second
)

// undelivered is a shim's trouble with --callback-url.
type undelivered struct {
	cause string
	since time.Time
	// watchedFrom and heardAt are known to this process alone. It throws its state away when a commit fails, so
	// an outage of its own, which may be the very cause, starts the count again.
	watchedFrom, heardAt time.Time
}

// DeliveryFailing says that a shim has just written in its log that it cannot deliver its outputs.
type DeliveryFailing struct{ Pod, Cause string }

func (i DeliveryFailing) decide(s *State) {
	p := s.pods.byName[i.Pod]
	if !s.pods.awaitsDelivery(p) {
		return
	}
	trouble := &p.undelivered
	if s.journal.now.Sub(trouble.heardAt) > longestSilence {
		trouble.watchedFrom = s.journal.now
	}
	trouble.heardAt = s.journal.now
	s.take(deliveryWatched{Pod: i.Pod, Cause: i.Cause, For: s.journal.now.Sub(trouble.watchedFrom)})
}

// deliveryWatched is DeliveryFailing, with how long this process has seen that go on.
type deliveryWatched struct {
	Pod   string        `json:"pod"`
	Cause string        `json:"cause"`
	For   time.Duration `json:"for,omitzero"`
}

func (i deliveryWatched) decide(s *State) { s.podRules.watchDelivery(i) }

func (pr *podRules) watchDelivery(i deliveryWatched) {
	p := pr.pods.byName[i.Pod]
	if !pr.pods.awaitsDelivery(p) {
		return
	}
	if p.undelivered.since.IsZero() || !sameTrouble(p.undelivered.cause, i.Cause) {
		pr.journal.Emit(events.OutputsUndelivered{Node: p.node.Name, Cause: i.Cause})
	}
	if i.For >= deliveryPatience {
		pr.journal.Emit(events.PodStopRequested{
			Node: p.node.Name, Reason: events.OutputsUndelivered{Cause: p.undelivered.cause}.Message(),
			Cause: events.CauseOutputs, GiveUpAt: pr.journal.now.Add(stopTimeout), Errored: true,
		})
	}
}

func (u undelivered) explain(podName string) explain.Wait {
	return explain.Wait{
		For:   fmt.Sprintf("pod %s to deliver its outputs, but it cannot reach --callback-url: %s", podName, u.cause),
		Since: u.since,
		Next: fmt.Sprintf("it keeps trying, and ends in Error once Wakeline has seen that fail for %.0f minutes on end",
			deliveryPatience.Minutes()),
		Trouble: true,
	}
}
