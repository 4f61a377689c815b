package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var (
	// errMoreLocks says that a job's business has grown, and needs another turn.
	errMoreLocks = errors.New("a claim whose turn has come wants other locks too")
	// errTurnCutShort is for the jobs whose group has met a panic.
	errTurnCutShort = errors.New("a commit that it shared was cut short")
)

// lockTransaction commits a group of jobs together with their locks, whose turn it has. If another replica gets to a
// lock first, only the locks' part is done again.
type lockTransaction struct {
	locks *Locks
	// jobs loses those that cannot take part, whose err then says why.
	jobs  []*lockJob
	names []string
	// states are out of the cache meanwhile, so that a panic leaves none there that is ahead of the store.
	states map[string]*lock.State
}

// serve sets every job's err. A group that fails is tried one by one, so that one workflow's fault fails no other.
func (l *Locks) serve(ctx context.Context, group []*lockJob) {
	if len(group) > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
	}
	tx := &lockTransaction{locks: l, jobs: slices.Clone(group), states: map[string]*lock.State{}}
	err := tx.run(ctx)
	for name, state := range tx.states {
		if state.Version > 0 {
			l.folded.keep(name, state)
		}
	}
	for _, job := range tx.jobs {
		if err == nil || len(tx.jobs) == 1 {
			job.err = err
			continue
		}
		l.serve(ctx, []*lockJob{job})
		if job.err != nil && !errors.Is(err, ErrConflict) {
			job.err = err // Its outcome is unknown: it may have lost to the group's own commit.
		}
	}
}

func (tx *lockTransaction) run(ctx context.Context) error {
	// A workflow's commit checks its locks' versions, so a replica that is alone need not read them first.
	trustsCache := tx.jobs[0].business != nil && tx.locks.lease.Replicas() == 1
	if _, err := tx.load(ctx, tx.takeFromCache(trustsCache)); err != nil {
		return err
	}
	for {
		err := tx.attempt(ctx)
		if !errors.Is(err, ErrConflict) || ctx.Err() != nil {
			return err
		}
		if err := tx.checkOthers(ctx); err != nil {
			return err
		}
		moved, err := tx.load(ctx, tx.names)
		if err != nil {
			return err
		}
		if !moved {
			clear(tx.states) // Some history is not what it was, at the same version.
			return ErrConflict
		}
	}
}

// takeFromCache gives the names of the locks that have to be read.
func (tx *lockTransaction) takeFromCache(isTrusted bool) (unread []string) {
	for _, job := range tx.jobs {
		tx.names = append(tx.names, job.names...)
	}
	slices.Sort(tx.names)
	tx.names = slices.Compact(tx.names)
	for _, name := range tx.names {
		state := tx.locks.folded.take(name)
		if state != nil {
			tx.states[name] = state
		}
		if state == nil || !isTrusted {
			unread = append(unread, name)
		}
	}
	return unread
}

// load brings locks up to date, and reports whether any had moved. Those that have not, or are new, cost one query in all.
func (tx *lockTransaction) load(ctx context.Context, names []string) (moved bool, _ error) {
	streams, uids := make([]events.Stream, len(names)), make([]string, len(names))
	for i, name := range names {
		streams[i] = lock.ParseName(name).Stream()
		uids[i] = streams[i].UID
	}
	versions, err := tx.versionsOf(ctx, uids)
	if err != nil {
		return false, fmt.Errorf("check its locks: %w", err)
	}
	for i, name := range names {
		state, stored := tx.states[name], versions[uids[i]]
		moved = moved || state == nil || state.Version != stored
		switch {
		case stored == 0:
			state = lock.New(streams[i])
		case state == nil || state.Version > stored:
			state, err = LoadLock(ctx, tx.locks.store, lock.NameOf(streams[i]))
		case state.Version < stored:
			err = Follow(ctx, tx.locks.store, uids[i], &state.Tip, state.Apply)
		}
		if err != nil {
			delete(tx.states, name)
			return false, fmt.Errorf("load lock %s: %w", name, err)
		}
		tx.states[name] = state
	}
	return moved, nil
}

func (tx *lockTransaction) versionsOf(ctx context.Context, uids []string) (map[string]int, error) {
	if len(uids) == 0 {
		return nil, nil
	}
	heads, err := tx.locks.store.Heads(ctx, uids...)
	versions := make(map[string]int, len(heads))
	for _, head := range heads {
		versions[head.Stream.UID] = head.Version
	}
	return versions, err
}

// checkOthers gives ErrConflict if a stream of the jobs' own has moved on, which no repeat can mend.
func (tx *lockTransaction) checkOthers(ctx context.Context) error {
	var uids []string
	changes := tx.changesOfJobs()
	for _, change := range changes {
		uids = append(uids, change.Stream.UID)
	}
	versions, err := tx.versionsOf(ctx, uids)
	if err != nil {
		return fmt.Errorf("find what has moved on: %w", err)
	}
	if slices.ContainsFunc(changes, func(change Change) bool { return versions[change.Stream.UID] != change.Expected }) {
		return ErrConflict
	}
	return nil
}

func (tx *lockTransaction) changesOfJobs() (changes []Change) {
	for _, job := range tx.jobs {
		changes = append(changes, job.changes...)
	}
	return changes
}

// attempt leaves the states as they were, unless it commits.
func (tx *lockTransaction) attempt(ctx context.Context) error {
	opened := &lock.Transaction{Now: tx.locks.store.Now(), Writable: tx.locks.store.Level()}
	for _, name := range tx.names {
		opened.Add(tx.states[name])
	}
	tx.leaveOutUnready(opened)
	if len(tx.jobs) == 0 {
		return nil
	}
	answers, err := tx.decide(ctx, opened)
	if err == nil {
		err = tx.commit(ctx, opened, answers)
	}
	if err != nil {
		opened.Undo()
	}
	return err
}

func (tx *lockTransaction) leaveOutUnready(opened *lock.Transaction) {
	var ready []*lockJob
	for _, job := range tx.jobs {
		if job.business == nil {
			ready = append(ready, job)
			continue
		}
		switch unopened := opened.Unopened(job.business); {
		case !opened.Confirms(job.business):
			job.err = ErrConflict
		case len(unopened) > 0:
			job.business.Asked, job.err = append(job.business.Asked, unopened...), errMoreLocks
		default:
			ready = append(ready, job)
		}
	}
	tx.jobs = ready
}

func (tx *lockTransaction) decide(ctx context.Context, opened *lock.Transaction) ([]lock.Answer, error) {
	var entered []*lock.Business
	for _, job := range tx.jobs {
		if job.business != nil {
			opened.Enter(job.business)
			entered = append(entered, job.business)
		} else if err := job.edit(ctx, opened.Lock(job.names[0])); err != nil {
			return nil, err
		}
	}
	// The limits on running workflows need no call to read.
	for _, open := range opened.All() {
		if name := open.Name(); name.Type == lock.Parallelism && !open.Idle() {
			open.Read(events.LimitRead{Limit: tx.locks.policy.limitOn(name)})
		}
	}
	return opened.Answer(entered...), nil
}

// commit has every lock's version checked, so no answer and no workflow's event rests on a stale one.
func (tx *lockTransaction) commit(ctx context.Context, opened *lock.Transaction, answers []lock.Answer) error {
	changes, first := tx.changesOfJobs(), tx.jobs[0]
	for _, open := range opened.All() {
		if len(open.Records) > 0 || (open.Version > 0 && (first.business != nil || first.mustCommit)) {
			changes = append(changes, tx.changeOf(open, opened))
		}
	}
	if len(changes) > 0 {
		if err := tx.locks.committer.commitAnswering(ctx, answers, changes); err != nil {
			return err
		}
	}
	for _, open := range opened.All() {
		if tx.locks.lease.holds(open.Stream.UID) {
			tx.locks.reminders.set(open.Stream, open.NextReading(opened.Now))
		}
	}
	return nil
}

func (tx *lockTransaction) changeOf(open *lock.Open, opened *lock.Transaction) Change {
	change := Change{
		Stream: open.Stream, Expected: open.Version - len(open.Records), Tip: &open.Tip, Records: open.Records,
		WakeAt: open.NextWake(opened.Now), Nudges: tx.jobs[0].nudges, Nudge: open.ToNudge(),
		Attended: !open.NextReading(opened.Now).IsZero(),
	}
	if len(open.Records) > 0 {
		change.Listing = projections.OfLock(open.State, change.Expected)
	}
	if change.Attended && open.WasIdle && !tx.locks.lease.holds(open.Stream.UID) {
		change.Nudge = append(change.Nudge, open.Stream.UID) // Its own replica has to set the reminder.
	}
	return change
}
