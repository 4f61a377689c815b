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

func (i DeliveryFailing) decide(d *decision) {
	p := d.pods[i.Pod]
	if !d.awaitsDelivery(p) {
		return
	}
	trouble := &p.undelivered
	if d.now.Sub(trouble.heardAt) > longestSilence {
		trouble.watchedFrom = d.now
	}
	trouble.heardAt = d.now
	d.take(deliveryWatched{Pod: i.Pod, Cause: i.Cause, For: d.now.Sub(trouble.watchedFrom)})
}

func (s *State) awaitsDelivery(p *Pod) bool {
	return s.livePods.has(p) && p.node.Phase == events.Running && p.Upload == nil && p.stop == nil && p.LostAt.IsZero()
}

// deliveryWatched is DeliveryFailing, with how long this process has seen that go on.
type deliveryWatched struct {
	Pod   string        `json:"pod"`
	Cause string        `json:"cause"`
	For   time.Duration `json:"for,omitzero"`
}

func (i deliveryWatched) decide(d *decision) {
	p := d.pods[i.Pod]
	if !d.awaitsDelivery(p) {
		return
	}
	if p.undelivered.since.IsZero() || !sameTrouble(p.undelivered.cause, i.Cause) {
		d.Emit(events.OutputsUndelivered{Node: p.node.Name, Cause: i.Cause})
	}
	if i.For >= deliveryPatience {
		d.Emit(events.PodStopRequested{
			Node: p.node.Name, Reason: events.OutputsUndelivered{Cause: p.undelivered.cause}.Message(),
			Cause: events.CauseOutputs, GiveUpAt: d.now.Add(stopTimeout), Errored: true,
		})
	}
}

func (s *State) applyDelivery(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.OutputsUndelivered:
		n := s.Node(e.Node)
		trouble := &n.Pod.undelivered
		if trouble.since.IsZero() {
			trouble.since = at
		}
		trouble.cause = e.Cause
		s.undeliveredPods.add(n.Pod)
	case events.OutputsReceived:
		s.undeliveredPods.remove(s.Node(e.Node).Pod)
	}
}

func (u undelivered) explain(podName string) explain.Wait {
	return explain.Wait{
		For: fmt.Sprintf("pod %s to deliver its outputs, but it cannot reach --callback-url: %s", podName, u.cause), Since: u.since,
		Next:    fmt.Sprintf("it keeps trying, and ends in Error once Wakeline has seen that fail for %.0f minutes on end", deliveryPatience.Minutes()),
		Trouble: true,
	}
}
