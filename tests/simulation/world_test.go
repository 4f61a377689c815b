package simulation

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// odds are the chances of each fault, at each opportunity.
type odds struct {
	crash, fail, unknownOutcome, interleave float64
	loseWatch, repeatWatch, pause           float64
	disturbPod                              float64
}

// world is everything but the controllers' own memory. It is single-threaded.
type world struct {
	seed    uint64
	entropy *rand.ChaCha8
	random  *rand.Rand
	now     time.Time
	// odds are in force now, and faults were during the first act.
	odds, faults odds
	// calm is set if the seed has no faults at all.
	calm bool
	// approving is set once the faults have stopped: whatever waits for a user is resumed.
	approving bool

	policy controller.Policy
	// leases has when each replica's ends. Without it every replica acts on every stream, as if their shares always overlapped.
	leases    map[string]time.Time
	store     *storetest.Memory
	database  databaseFaults
	cluster   *cluster
	processes []*process
	users     []userAction
	ledger    ledger
	obstacles obstacles
	// receivers is nil if the seed has no notifier.
	receivers *receivers

	depth, steps int
	violation    string
	counts       map[string]int
}

const namespace = "sim"

var ctx = context.Background()

func newWorld(seed uint64) *world {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	w := &world{seed: seed, entropy: rand.NewChaCha8(key), counts: map[string]int{}, ledger: newLedger()}
	w.random = rand.New(w.entropy)
	w.now = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC).Add(w.upTo(time.Minute))
	w.store = storetest.NewMemory(func() time.Time { return w.now })
	w.cluster = &cluster{world: w}
	// Each seed leaves some kinds of fault out, so that the others get further.
	some := func(most float64) float64 { return []float64{0, most / 5, most}[w.random.IntN(3)] }
	w.calm = w.chance(0.1)
	if !w.calm {
		w.odds = odds{some(0.02), some(0.1), some(0.1), some(0.3), []float64{0, 0.2, 1}[w.random.IntN(3)], some(0.3), some(0.01), some(0.3)}
	}
	for len(w.processes) == 0 || (len(w.processes) == 1 && !w.calm && w.chance(0.4)) {
		w.processes = append(w.processes, &process{world: w, dead: true})
	}
	if !w.calm && w.chance(0.3) {
		w.leases = map[string]time.Time{}
	}
	w.policy = w.generatePolicy()
	w.planUsers()
	w.planNotifiers()
	w.planObstacles()
	w.planDatabaseFaults()
	return w
}

func (w *world) chance(probability float64) bool {
	return probability > 0 && w.random.Float64() < probability
}

func (w *world) upTo(longest time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(longest.Milliseconds())+1) * time.Millisecond
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

// fail keeps the first violation. It does not panic, since the controller would take that for its own.
func (w *world) fail(format string, args ...any) {
	if w.violation == "" {
		w.violation = w.now.Format("15:04:05.000 ") + fmt.Sprintf(format, args...)
	}
}

// run gives the first violation, or nothing.
func (w *world) run() (violation string) {
	defer func() {
		if cause := recover(); cause != nil {
			violation = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	w.faults = w.odds
	w.stepWhile("users at work", func() bool { return len(w.users) > 0 })

	w.odds, w.approving = odds{}, true
	w.checkRecovery()
	w.suspendCrons()
	w.stepWhile("finishing", w.anythingOwed)
	w.checkOutcomes()

	w.deleteEverything()
	w.stepWhile("cleaning up", w.anythingOwed)
	w.checkNothingLeaks()
	w.checkHistories()
	w.checkNotifications()
	return w.violation
}

func (w *world) stepWhile(act string, goOn func() bool) {
	const mostSteps, longest = 60_000, 2 * time.Hour
	for giveUpAt := w.now.Add(longest); w.violation == "" && goOn(); {
		w.steps++
		switch {
		case w.steps > mostSteps || w.now.After(giveUpAt):
			w.fail("never stuck: no end to %s", act)
		case w.chance(w.odds.pause):
			w.now = w.now.Add(w.upTo(pick(w, time.Second, 5*time.Second, 20*time.Second)))
		case !w.step() && !w.advance():
			w.fail("never stuck: nothing will ever happen again, while %s", act)
		}
	}
}

func (w *world) anythingOwed() bool {
	for _, head := range w.store.All() {
		if !head.WakeAt.IsZero() || head.Stream.Kind == events.KindWorkflow && !head.Phase.Finished() {
			return true
		}
	}
	return w.store.HasNotices() || !w.store.NextOccurrence(events.AllShards).IsZero() || !w.cluster.nextChange().IsZero() ||
		slices.ContainsFunc(w.processes, func(p *process) bool { return !p.dead && len(p.jobs) > 0 })
}

// step does one of the things that can happen now, and reports whether there was any.
func (w *world) step() bool {
	possible := w.cluster.dueChanges()
	for _, p := range w.processes {
		possible = append(possible, p.possibleSteps()...)
	}
	if w.depth == 0 && len(w.users) > 0 && moment.Reached(w.users[0].at, w.now) {
		possible = append(possible, w.nextUserAction)
	}
	if len(possible) > 0 {
		pick(w, possible...)()
	}
	return len(possible) > 0
}

// advance moves the clock to the next time at which something can happen.
func (w *world) advance() bool {
	if w.approving && len(w.users) == 0 {
		w.planApprovals()
	}
	next := w.cluster.nextChange()
	if len(w.users) > 0 {
		next = moment.Earliest(next, w.users[0].at)
	}
	for _, p := range w.processes {
		next = moment.Earliest(next, p.nextChange())
	}
	if w.chance(0.05) || (w.isObstructed() && w.chance(0.2)) {
		w.checkExplanations()
	}
	if next.After(w.now) {
		w.now = next
	}
	return !next.IsZero()
}

// interleave lets others act in the middle of a call.
func (w *world) interleave() {
	w.depth++
	if w.depth <= 2 && w.chance(w.odds.interleave) {
		for range 1 + w.random.IntN(6) {
			w.step()
		}
	}
	w.depth--
}

func (w *world) history(uid string) []events.Record {
	records, _ := w.store.Events(ctx, uid, 0, 0)
	return records
}

func (w *world) transcript() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d controllers, odds %+v\n", len(w.processes), w.faults)
	for _, head := range w.store.All() {
		fmt.Fprintf(&text, "== %s %s %s, wakes at %s\n", head.Stream.Kind, head.Stream.Name, head.Stream.UID, head.WakeAt)
		for _, record := range w.history(head.Stream.UID) {
			entry := projections.EntryOf(record)
			fmt.Fprintf(&text, "%s %s %s\n", entry.Time.Format("15:04:05.000"), entry.Type, entry.Data)
		}
	}
	return text.String()
}
