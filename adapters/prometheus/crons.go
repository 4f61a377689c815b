package prometheus

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
)

const (
	// maxCrons bounds those that have series of their own.
	maxCrons = 2_000
	// These bound how many of a cron's events are searched for skipped ticks, and for a success.
	idleDepth, successDepth = 1_000, 10_000
)

// describeCron does not call a label namespace, which Prometheus gives to the pod that it scrapes.
func describeCron(name, help string, labels ...string) *prometheus.Desc {
	return describe("cron_"+name, help, append([]string{"cron_namespace", "cron"}, labels...)...)
}

var (
	crons           = describe("crons", "Crons that have series of their own.", "state")
	cronsUnreported = describe("crons_unreported", "Crons that have no series of their own, because there are too many.")
	cronNextTick    = describeCron("next_tick_timestamp_seconds", "The first scheduled time that has not been dealt with.")
	cronSkipped     = describeCron("skipped_ticks", "Ticks that started nothing since the last that ran.", "reason")
	cronActiveSince = describeCron("active_since_timestamp_seconds", "When the oldest unfinished run began.")
	cronLastSuccess = describeCron("last_success_timestamp_seconds", "When the last successful run ended.")
	cronLastTook    = describeCron("last_success_duration_seconds", "How long the last successful run took.")
	cronLastFailed  = describeCron("last_run_failed", "1 if the last run to have ended has failed, unless the cron is suspended.")
)

// cronReader keeps what it has read, even from a reading that ran out of time, and reads again only the crons that have changed.
type cronReader struct {
	store *postgres.Store
	limit int
	known map[string]*knownCron
}

type knownCron struct {
	state *cron.State
	// What follows is as of this version, when the cron had had that many successes.
	version, successes int
	skipped            map[postgres.IdleTick]int
	began, ended       time.Time
}

func (r *cronReader) read(ctx context.Context, now time.Time) (found gauges, _ error) {
	heads, total, err := r.store.Figures.LiveCrons(ctx, now.Add(-grace), r.limit)
	if err != nil {
		return nil, err
	}
	kept := make(map[string]*knownCron, len(heads))
	for _, head := range heads {
		known := r.known[head.Stream.UID]
		if known == nil || known.version > head.Version { // A version goes back when a standby that lagged takes over.
			known = &knownCron{}
		}
		kept[head.Stream.UID] = known
	}
	r.known = kept
	states := map[string]int{"active": 0, "suspended": 0, "stopped": 0, "halted": 0}
	for _, head := range heads {
		known := kept[head.Stream.UID]
		if err := known.catchUp(ctx, r.store, head); err != nil {
			return nil, err
		}
		states[stateOf(known.state)]++
		known.report(&found)
	}
	for state, count := range states {
		found.add(crons, float64(count), state)
	}
	found.add(cronsUnreported, float64(total-len(heads)))
	return found, nil
}

func (k *knownCron) catchUp(ctx context.Context, store *postgres.Store, head postgres.CronHead) error {
	if k.version == head.Version {
		return nil
	}
	if k.state != nil {
		err := controller.Follow(ctx, store, head.Stream.UID, &k.state.Tip, k.state.Apply)
		if errors.Is(err, controller.ErrDiverged) {
			*k = knownCron{}
		} else if err != nil {
			return err
		}
	}
	if k.state == nil {
		loaded, err := controller.LoadCron(ctx, store, head.Stream)
		if err != nil {
			return err
		}
		k.state = loaded
	}
	head.Version = k.state.Version
	ticks, err := store.Figures.IdleTicks(ctx, head, idleDepth)
	if err != nil {
		return err
	}
	if k.successes != k.state.Succeeded {
		k.began, k.ended, err = store.Figures.LastSuccess(ctx, head, successDepth)
		if err != nil {
			return err
		}
	}
	// The history limit may still keep a success that is too far back to be found.
	for _, run := range k.state.Kept {
		if run.Phase == events.Succeeded && k.began.IsZero() && run.FinishedAt.After(k.ended) {
			k.ended = run.FinishedAt
		}
	}
	k.version, k.successes, k.skipped = head.Version, k.state.Succeeded, countSkipped(ticks)
	return nil
}

// countSkipped takes a false `when` to show that the cron is in order again, though it may not run for long.
func countSkipped(ticks []postgres.IdleTick) map[postgres.IdleTick]int {
	counts := map[postgres.IdleTick]int{
		postgres.TickBlocked: 0, postgres.TickWhen: 0, postgres.TickQueued: 0, postgres.TickMissed: 0, postgres.TickFailed: 0,
	}
	for _, tick := range ticks {
		counts[tick]++
		if tick == postgres.TickWhen {
			counts[postgres.TickMissed], counts[postgres.TickFailed] = 0, 0
		}
	}
	return counts
}

func stateOf(s *cron.State) string {
	switch {
	case s.Halted != "":
		return "halted"
	case !s.SuspendedAt.IsZero():
		return "suspended"
	case s.Stopped != "":
		return "stopped"
	}
	return "active"
}

// nextTick comes from the schedule and not from the wake time, so that it also passes if that is lost.
func nextTick(s *cron.State) time.Time {
	if s.Manifest == nil || !s.SuspendedAt.IsZero() || s.Stopped != "" {
		return time.Time{}
	}
	for _, text := range s.Manifest.Spec.Schedules {
		if _, err := s.Manifest.Spec.ParseSchedule(text); err != nil {
			return time.Time{} // The controller halts it.
		}
	}
	return s.TickAfter(s.Cursor)
}

func (k *knownCron) report(found *gauges) {
	namespace, name := k.state.Stream.Namespace, k.state.Stream.Name
	var activeSince time.Time
	for _, run := range k.state.Active {
		activeSince = moment.Earliest(activeSince, run.StartedAt)
	}
	found.addTime(cronNextTick, nextTick(k.state), namespace, name)
	found.addTime(cronActiveSince, activeSince, namespace, name)
	found.addTime(cronLastSuccess, k.ended, namespace, name)
	if !k.began.IsZero() {
		found.add(cronLastTook, k.ended.Sub(k.began).Seconds(), namespace, name)
	}
	// Whoever has suspended a cron has seen to it.
	if last := k.state.LastRun; last.Phase.Unsuccessful() && k.state.SuspendedAt.IsZero() {
		found.add(cronLastFailed, 1, namespace, name)
	} else {
		found.add(cronLastFailed, 0, namespace, name)
	}
	for reason, count := range k.skipped {
		found.add(cronSkipped, float64(count), namespace, name, string(reason))
	}
}
