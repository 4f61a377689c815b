package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
)

const (
	// watchEvery is how often the turns under way are looked at. One that is seen twice is noted in the store.
	watchEvery = 50 * time.Millisecond
	// rereadEvery is how often other replicas' verdicts are read, for the commands that this one takes.
	rereadEvery = 5 * time.Second
	// probation is how long a suspect that writes no event stays one. What killed may follow from a later check of its pods.
	probation = time.Minute
	// One death in a trial may be a kill -9 that has nothing to do with the stream. After a death in being halted, the
	// fold itself is what kills.
	deathsToHalt, deathsToOutline = 2, 3
)

const crashReason = "the process died twice while it decided this alone; the replicas' logs and restarts say how"

// Suspect is a workflow or a cron that a process may have died of.
type Suspect struct {
	Stream events.Stream
	// Version is where the stream stood. Deaths counts the trials at that version that never ended.
	Version, Deaths int
	// HaltedBy is the Config.Build of the process that has halted it. Ended says that it has finished or been removed.
	HaltedBy string
	Ended    bool
}

// SuspectStore keeps what a process was deciding beyond its death. Its writes need not outlast the store's own crash.
type SuspectStore interface {
	// NoteSuspects adds the workflows and crons among the streams as they stand. ClearSuspects takes them out again.
	NoteSuspects(ctx context.Context, uids []string) error
	ClearSuspects(ctx context.Context, uids []string) error
	SaveSuspect(ctx context.Context, suspect Suspect) error
	// Suspects leaves out those that have moved since they were noted, unless they are halted.
	Suspects(ctx context.Context) ([]Suspect, error)
}

// Suspects finds the stream that kills the process, as by a stack overflow or by memory that nothing has counted.
//
// A turn that lasts is noted in the store, and cleared when it ends, so quick turns cost nothing. What is still noted
// when a shard is taken over was cut short by a death. Those streams are tried one at a time, each trial counted as a
// death before it begins and taken back when it ends. A stream that writes an event is cleared.
type Suspects struct {
	// store is nil if no note is kept.
	store   SuspectStore
	streams Store
	lease   *Lease
	build   string
	log     zerolog.Logger
	// trial holds a token while one is under way, and reading while the store is read.
	trial, reading chan struct{}

	mu sync.Mutex
	// readShards and readFor are what the lease gave for the last read, which was at readAt.
	readShards events.Shards
	readFor    <-chan struct{}
	readAt     time.Time
	known      map[string]*suspect
	// running has the turns under way, and noted the streams that the store has for this process's sake.
	running map[string]turnAge
	noted   map[string]bool
}

type suspect struct {
	Suspect
	// clearedAt is when its probation ends. One that has been halted has none, since its next try may be minutes away.
	clearedAt time.Time
}

type turnAge int

const (
	turnUnseen turnAge = iota
	turnSeen
	turnNoted
)

func newSuspects(config Config, lease *Lease, budget int) *Suspects {
	return &Suspects{
		store: config.Suspects, streams: config.Store, lease: lease, log: config.Log,
		build: fmt.Sprintf("%s with %d MiB", config.Build, budget>>20),
		trial: make(chan struct{}, 1), reading: make(chan struct{}, 1),
		known: map[string]*suspect{}, running: map[string]turnAge{}, noted: map[string]bool{},
	}
}

// begin and end bracket a turn.
func (s *Suspects) begin(uid string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[uid] = turnUnseen
}

func (s *Suspects) end(uid string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, uid)
}

// Watch notes the turns that were under way at its last call too, and clears those that have ended. Calls must not
// overlap.
func (s *Suspects) Watch(ctx context.Context) error {
	if s.store == nil {
		return nil
	}
	if err := s.read(ctx, rereadEvery); err != nil {
		return err
	}
	lasting, cleared := s.survey()
	if len(lasting) > 0 {
		if err := s.store.NoteSuspects(ctx, lasting); err != nil {
			return err
		}
	}
	if len(cleared) > 0 {
		if err := s.store.ClearSuspects(ctx, cleared); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, uid := range cleared {
		delete(s.noted, uid)
	}
	return nil
}

func (s *Suspects) survey() (lasting, cleared []string) {
	own, _ := s.lease.Shards()
	now := s.streams.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for uid, known := range s.known {
		_, isRunning := s.running[uid]
		if own.Has(uid) && !isRunning && known.Deaths < deathsToHalt && moment.Reached(known.clearedAt, now) {
			s.acquit(uid)
		}
	}
	for uid, age := range s.running {
		switch {
		case s.known[uid] != nil || !own.Has(uid):
		case age == turnUnseen:
			s.running[uid] = turnSeen
		case age == turnSeen:
			s.running[uid], s.noted[uid], lasting = turnNoted, true, append(lasting, uid)
		}
	}
	for uid := range s.noted {
		if s.running[uid] != turnNoted {
			cleared = append(cleared, uid)
		}
	}
	return lasting, cleared
}

// acquit needs mu.
func (s *Suspects) acquit(uid string) {
	delete(s.known, uid)
	s.noted[uid] = true
}

// read asks the store if the shards have changed since it last did, or if that is longer ago than a maxAge above 0.
func (s *Suspects) read(ctx context.Context, maxAge time.Duration) error {
	own, changed := s.lease.Shards()
	isFresh := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.readFor == changed && (maxAge == 0 || s.streams.Now().Sub(s.readAt).Abs() < maxAge)
	}
	if isFresh() {
		return nil
	}
	select {
	case s.reading <- struct{}{}:
		defer func() { <-s.reading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if isFresh() {
		return nil
	}
	stored, err := s.store.Suspects(ctx)
	if err != nil {
		return fmt.Errorf("read what was being decided at a crash: %w", err)
	}
	s.learn(stored, own, changed)
	return nil
}

// learn takes the suspects of shards that are new to this replica, and the halted ones of the others.
func (s *Suspects) learn(stored []Suspect, own events.Shards, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, kept := s.streams.Now(), own&s.readShards
	maps.DeleteFunc(s.known, func(uid string, _ *suspect) bool { return !kept.Has(uid) })
	for _, found := range stored {
		uid := found.Stream.UID
		if kept.Has(uid) || (!own.Has(uid) && found.HaltedBy == "") {
			continue
		}
		var clearedAt time.Time
		if found.HaltedBy == "" {
			clearedAt = now.Add(probation)
		}
		if own.Has(uid) && found.HaltedBy != "" && found.HaltedBy != s.build && !found.Ended {
			found.HaltedBy, found.Deaths = "", deathsToHalt-1 // An upgrade or more memory may have mended it.
		}
		s.known[uid] = &suspect{Suspect: found, clearedAt: clearedAt}
	}
	s.readShards, s.readFor, s.readAt = own, changed, now
}

// verdict is what a stream's deaths have led to.
type verdict struct {
	// reason is set if it must be halted, and outline if its nodes must not even be folded.
	reason  string
	outline bool
}

func (s *Suspects) verdictOn(uid string) verdict {
	known, is := s.find(uid)
	if !is || known.Deaths < deathsToHalt {
		return verdict{}
	}
	return verdict{reason: crashReason, outline: known.Deaths >= deathsToOutline}
}

func (s *Suspects) find(uid string) (Suspect, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.known[uid]; known != nil {
		return known.Suspect, true
	}
	return Suspect{}, false
}

// Standing gives this replica's suspects that have not ended: those on trial, and those that it keeps halted.
func (s *Suspects) Standing() (onTrial int, halted []events.Stream) {
	own, _ := s.lease.Shards()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, uid := range slices.Sorted(maps.Keys(s.known)) {
		switch known := s.known[uid]; {
		case !own.Has(uid) || known.Ended:
		case known.Deaths >= deathsToHalt:
			halted = append(halted, known.Stream)
		default:
			onTrial++
		}
	}
	return onTrial, halted
}
