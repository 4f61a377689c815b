package app

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wakeline/wakeline/events"
)

const (
	// foldLifetime is how long a fold outlasts its last use.
	foldLifetime = 15 * time.Second
	keptFolds    = 10_000
)

// folds is the one cache of folded workflows. Gets, watches, logs, artifacts, explanations and pages all read through
// it, so a change is folded and encoded once. A fold and its answers share one claim.
type folds struct {
	reads reads
	// era is the controller's. A fold of an earlier one is not trusted to be what its version says.
	era func() int64

	mu sync.Mutex
	// busy has the folds that somebody uses or has an answer from, and idle those that are only kept.
	busy map[events.Stream]*fold
	idle *simplelru.LRU[events.Stream, *fold]
}

// fold is one workflow, as of some version.
type fold struct {
	stream events.Stream
	share  share

	// The cache's mutex guards these. resting is what the fold takes when no answer is out.
	users, resting int
	isWanted       bool
	expiry         *time.Timer
	answersOut     map[*answer]int

	// turn holds a token while the rest is lent.
	turn chan struct{}
	era  int64
	folded
}

// answer is a workflow's JSON, the same bytes for all who ask. Nobody may change them.
type answer struct{ json json.RawMessage }

// freshness says what a borrower needs of a fold.
type freshness struct {
	// version, if set, is content with one that has reached it, without asking the store.
	version     int
	withRecords bool
	// inPassing is for a reader of many workflows, which must not push out those that others keep asking for.
	inPassing bool
}

func newFolds(reads reads, era func() int64) *folds {
	f := &folds{reads: reads, era: era, busy: map[events.Stream]*fold{}}
	f.idle, _ = simplelru.NewLRU(keptFolds, func(_ events.Stream, dropped *fold) { // The size is positive.
		dropped.expiry.Stop()
		if dropped.users == 0 {
			dropped.share.Release()
		}
	})
	reads.budget.Reads.ReclaimBy(f.dropOldest)
	return f
}

func (f *folds) dropOldest() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, _, dropped := f.idle.RemoveOldest()
	return dropped
}

// acquire gives a workflow's fold until release. One that is past the pool's capacity takes no new user while that
// would hold others up, or add to the outdated answers that slow readers keep.
func (f *folds) acquire(stream events.Stream, isWanted bool) *fold {
	f.mu.Lock()
	defer f.mu.Unlock()
	kept := f.busy[stream]
	switch {
	case kept == nil:
		kept, _ = f.idle.Peek(stream)
	case kept.share.HoldsOthersUp(), kept.share.IsOverdrawn() && len(kept.answersOut) > 1:
		kept = nil
	}
	if kept == nil {
		kept = &fold{stream: stream, turn: make(chan struct{}, 1), answersOut: map[*answer]int{}}
		kept.share = f.reads.newShare(func() int { return f.bytesOf(kept) })
	}
	kept.users++
	kept.isWanted = kept.isWanted || isWanted
	f.idle.Remove(stream)
	f.busy[stream] = kept
	return kept
}

func (f *folds) release(used *fold) {
	defer f.reads.budget.Reads.Trim()
	f.mu.Lock()
	defer f.mu.Unlock()
	used.users--
	if used.users > 0 {
		return
	}
	isCurrent := f.busy[used.stream] == used
	if isCurrent {
		delete(f.busy, used.stream)
	}
	used.share.Shrink(used.resting)
	if !isCurrent || !used.isWanted || used.resting == 0 || used.share.IsOverdrawn() {
		used.share.Release()
		return
	}
	used.expiry = time.AfterFunc(foldLifetime, func() { f.expire(used) })
	f.idle.Add(used.stream, used)
}

func (f *folds) expire(expired *fold) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if kept, _ := f.idle.Peek(expired.stream); kept == expired {
		f.idle.Remove(expired.stream)
	}
}

// bytesOf needs the fold's turn.
func (f *folds) bytesOf(kept *fold) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	bytes := kept.bytes()
	for out := range kept.answersOut {
		if !kept.keeps(out) {
			bytes += cap(out.json)
		}
	}
	return bytes
}

// lend brings a workflow's fold up to date, and lets use read it alone. One that has been purged gives ErrNotFound.
// use may reserve more through the share, for as long as it runs.
func (f *folds) lend(ctx context.Context, stream events.Stream, needs freshness, use func(*folded, share) error) error {
	kept := f.acquire(stream, !needs.inPassing)
	defer f.release(kept)
	return f.takeTurn(ctx, kept, needs, use)
}

func (f *folds) takeTurn(ctx context.Context, kept *fold, needs freshness, use func(*folded, share) error) error {
	select {
	case kept.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	isSound := false
	defer func() {
		if !isSound {
			kept.folded = folded{} // The fold has panicked.
		}
		f.settle(kept)
		<-kept.turn
	}()
	if era := f.era(); kept.run == nil || kept.era != era || needs.withRecords && !kept.keepsRecords {
		kept.folded, kept.era = newFolded(kept.stream, needs.withRecords), era
	}
	var err error
	if needs.version == 0 || kept.run.Version < needs.version {
		err = kept.catchUp(ctx, kept.share)
	}
	isSound = !isTooLarge(err)
	if err != nil {
		return err
	}
	return use(&kept.folded, kept.share)
}

// settle ends a turn. What a reservation has fallen short of is not waited for, since it is there already.
func (f *folds) settle(kept *fold) {
	if !kept.share.Resize(kept.share.holds()) {
		kept.share.LeaveLine()
	}
	kept.share.Settle()
	f.mu.Lock()
	defer f.mu.Unlock()
	kept.resting = kept.bytes()
}

// shown is a workflow's JSON as of a version. It is counted until release is called, if it has that.
type shown struct {
	json    json.RawMessage
	version int
	release func()
}

func (s shown) sent() {
	if s.release != nil {
		s.release()
	}
}

// show gives the selected fields of a whole workflow.
func (f *folds) show(ctx context.Context, stream events.Stream, needs freshness, selected Fields) (shown, error) {
	kept := f.acquire(stream, !needs.inPassing)
	defer f.release(kept)
	var result shown
	err := f.takeTurn(ctx, kept, needs, func(current *folded, share share) error {
		encoded, err := current.encode(ctx, share, selected)
		if err == nil {
			result = shown{encoded.json, current.run.Version, f.handOut(kept, encoded)}
		}
		return err
	})
	return result, err
}

// handOut keeps a fold busy while one of its answers is on its way.
func (f *folds) handOut(from *fold, out *answer) (takeBack func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	from.users++
	from.answersOut[out]++
	return func() {
		f.mu.Lock()
		from.answersOut[out]--
		if from.answersOut[out] == 0 {
			delete(from.answersOut, out)
		}
		f.mu.Unlock()
		f.release(from)
	}
}
