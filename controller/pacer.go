package controller

import (
	"slices"
	"sync"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const (
	// A namespace's repeats of one kind may fail failureBurst times, and from then on once in each failurePause.
	// Those that succeed are not counted, so its work goes on at full speed once the obstacle has gone.
	failureBurst = 64
	failurePause = 100 * time.Millisecond
	// repeatsAtOnce leaves half of a namespace's share of the pods' queue to first tries.
	repeatsAtOnce = 8
)

// repeat is an effect that has failed, and waits to be tried again.
type repeat struct {
	stream events.Stream
	effect workflow.Effect
	dueAt  time.Time
}

// pacer decides when effects that have failed are tried again. It paces those of a namespace and a kind as a whole, so
// that ten thousand steps behind a full quota cost no more than ten. It is only a hint: what a process loses of it, the
// next finds in the histories.
type pacer struct {
	clock clock
	// start has a repeat tried, some time later. It must not block, and ended must be called once.
	start func(next repeat, ended func(failed bool))

	mu     sync.Mutex
	byPace map[pace]*repeatLine
	// lines are the same, in an order that does not change from run to run.
	lines []*repeatLine
}

type pace struct {
	namespace string
	kind      workflow.EffectKind
}

// repeatLine has the repeats of one pace. Its lanes take turns, so that many which are hopeless hold up no other.
type repeatLine struct {
	pace     pace
	byCause  map[cause]*repeatLane
	turns    []*repeatLane
	underWay int
	// openAt is when the failures so far will have been paid for.
	openAt time.Time
}

// cause is what the repeats of a lane have in common. With one backoff, they fall due in the order of their arrival.
type cause struct {
	obstacle string
	backoff  time.Duration
}

type repeatLane struct {
	cause   cause
	repeats []repeat
}

func newPacer(clock clock) *pacer { return &pacer{clock: clock, byPace: map[pace]*repeatLine{}} }

// add puts a repeat in line.
func (p *pacer) add(next repeat, why cause) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := pace{next.stream.Namespace, next.effect.Kind}
	line := p.byPace[key]
	if line == nil {
		line = &repeatLine{pace: key, byCause: map[cause]*repeatLane{}}
		p.byPace[key], p.lines = line, append(p.lines, line)
	}
	lane := line.byCause[why]
	if lane == nil {
		lane = &repeatLane{cause: why}
		line.byCause[why], line.turns = lane, append(line.turns, lane)
	}
	lane.repeats = append(lane.repeats, next)
}

// startDue starts the repeats whose time has come.
func (p *pacer) startDue() {
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, line := range p.lines {
		p.advance(line, now)
		if line.isSpent(now) {
			delete(p.byPace, line.pace)
		}
	}
	p.lines = slices.DeleteFunc(p.lines, func(line *repeatLine) bool { return line.isSpent(now) })
}

// next is when startDue has something to start, or the zero time.
func (p *pacer) next() (at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, line := range p.lines {
		for _, lane := range line.turns {
			at = moment.Earliest(at, slices.MaxFunc([]time.Time{line.openAt, lane.repeats[0].dueAt}, time.Time.Compare))
		}
	}
	return at
}

// advance needs mu.
func (p *pacer) advance(line *repeatLine, now time.Time) {
	for line.underWay < repeatsAtOnce && hasCome(line.openAt, now) {
		next, found := line.takeDue(now)
		if !found {
			return
		}
		line.underWay++
		p.start(next, func(failed bool) { p.end(line, failed) })
	}
}

func (p *pacer) end(line *repeatLine, failed bool) {
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	line.underWay--
	if failed {
		line.charge(now)
	}
	p.advance(line, now)
}

func (l *repeatLine) takeDue(now time.Time) (repeat, bool) {
	at := slices.IndexFunc(l.turns, func(lane *repeatLane) bool { return hasCome(lane.repeats[0].dueAt, now) })
	if at < 0 {
		return repeat{}, false
	}
	lane := l.turns[at]
	taken := lane.repeats[0]
	lane.repeats, l.turns = lane.repeats[1:], slices.Delete(l.turns, at, at+1)
	if len(lane.repeats) > 0 {
		l.turns = append(l.turns, lane)
	} else {
		delete(l.byCause, lane.cause)
	}
	return taken, true
}

func (l *repeatLine) charge(now time.Time) {
	if l.isRested(now) {
		l.openAt = now.Add(-failureBurst * failurePause)
	}
	l.openAt = l.openAt.Add(failurePause)
}

// isRested reports whether the whole burst is to be had again.
func (l *repeatLine) isRested(now time.Time) bool {
	return hasCome(l.openAt.Add(failureBurst*failurePause), now)
}

func (l *repeatLine) isSpent(now time.Time) bool {
	return len(l.turns) == 0 && l.underWay == 0 && l.isRested(now)
}

// hasCome also takes a time that is further off than any wait, which shows that the clock has been put back.
func hasCome(at, now time.Time) bool { return !at.After(now) || at.Sub(now) > longestRetry }
