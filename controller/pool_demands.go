package controller

import (
	"container/list"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/events"
)

// poolDemands is what the workflows of one pool want of it, as last heard. It only says where to look: each workflow's
// own state decides.
type poolDemands struct {
	byWorkflow map[string]*posting
	// line has the postings with queued steps, in the order of their turns.
	line   list.List
	queued int
	// arrivals counts the times that the queue has grown.
	arrivals int
	// byWorker has, by a worker's UID and then a workflow's, the postings in which it is engaged.
	byWorker map[string]map[string]*posting
}

// posting is one workflow's demand.
type posting struct {
	pool.Demand
	stream events.Stream
	// serial is the board's, as of when it was last set.
	serial int64
	place  *list.Element
}

func (d *poolDemands) isEmpty() bool { return len(d.byWorkflow) == 0 }

// set gives the workers that have something new to be told. The zero demand removes the workflow.
func (d *poolDemands) set(stream events.Stream, demand pool.Demand, serial int64) (stirred []string) {
	if d.byWorkflow == nil {
		d.byWorkflow, d.byWorker = map[string]*posting{}, map[string]map[string]*posting{}
	}
	posted := d.byWorkflow[stream.UID]
	if posted == nil {
		posted = &posting{stream: stream}
		d.byWorkflow[stream.UID] = posted
	}
	for _, engaged := range posted.Engaged {
		delete(d.byWorker[engaged.UID], stream.UID)
		if len(d.byWorker[engaged.UID]) == 0 {
			delete(d.byWorker, engaged.UID)
		}
		if demand.With(engaged.UID).Steps == 0 {
			stirred = append(stirred, engaged.UID)
		}
	}
	for _, engaged := range demand.Engaged {
		if d.byWorker[engaged.UID] == nil {
			d.byWorker[engaged.UID] = map[string]*posting{}
		}
		d.byWorker[engaged.UID][stream.UID] = posted
		if before := posted.With(engaged.UID); before.Steps != engaged.Steps || before.Stopping != engaged.Stopping {
			stirred = append(stirred, engaged.UID)
		}
	}
	if demand.Queued > posted.Queued {
		d.arrivals++
	}
	d.queued += demand.Queued - posted.Queued
	posted.Demand, posted.serial = demand, serial
	d.keepInLine(posted)
	if demand.Pool.ID == "" {
		delete(d.byWorkflow, stream.UID)
	}
	return stirred
}

func (d *poolDemands) keepInLine(posted *posting) {
	switch {
	case posted.Queued > 0 && posted.place == nil:
		posted.place = d.line.PushBack(posted)
	case posted.Queued == 0 && posted.place != nil:
		d.line.Remove(posted.place)
		posted.place = nil
	}
}

// takeTurn gives the UID of the first workflow in line that has not been asked, or nothing. It sends that to the back.
func (d *poolDemands) takeTurn(asked []string) string {
	for place := d.line.Front(); place != nil; place = place.Next() {
		if uid := place.Value.(*posting).stream.UID; !slices.Contains(asked, uid) {
			d.line.MoveToBack(place)
			return uid
		}
	}
	return ""
}

// hasOthersInLine reports whether any workflow but that one has queued steps.
func (d *poolDemands) hasOthersInLine(uid string) bool {
	own := d.byWorkflow[uid]
	return d.line.Len() > 1 || (d.line.Len() == 1 && (own == nil || own.place == nil))
}

// inLine copies the postings that have queued steps.
func (d *poolDemands) inLine() (postings []posting) {
	for place := d.line.Front(); place != nil; place = place.Next() {
		postings = append(postings, *place.Value.(*posting))
	}
	return postings
}

// engaging gives the workflows of which a worker has steps.
func (d *poolDemands) engaging(workerUID string) (streams []events.Stream) {
	postings := d.byWorker[workerUID]
	for _, uid := range slices.Sorted(maps.Keys(postings)) {
		streams = append(streams, postings[uid].stream)
	}
	return streams
}

// engagementOf sums a worker's over all workflows but one.
func (d *poolDemands) engagementOf(workerUID, except string) (sum pool.Engagement) {
	for uid, posted := range d.byWorker[workerUID] {
		engaged := posted.With(workerUID)
		if uid == except {
			continue
		}
		if sum.Steps == 0 || engaged.Since.Before(sum.Since) {
			sum.Since = engaged.Since
		}
		sum.Worker, sum.UID = engaged.Worker, engaged.UID
		sum.Steps, sum.Stopping = sum.Steps+engaged.Steps, sum.Stopping+engaged.Stopping
	}
	return sum
}
