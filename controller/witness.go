package controller

import (
	"maps"
	"sync"
	"time"
)

// Continuity says what has become of a store since it was last asked. The zero value says that nothing has.
type Continuity struct {
	// Broken says that another server answers, or the same one after a restart, so commits may be missing.
	Broken bool
	// Rewound says that some are. KeptUntil is then the time of the last event that survived.
	Rewound   bool
	KeptUntil time.Time
}

// Mark is a commit's place in the feed of all events, and the life of the server that had it.
type Mark struct{ Life, Position int64 }

// Extent is how far a store's history reaches.
type Extent struct {
	// Latest has the server's present life, and the highest position.
	Latest Mark
	// Inherited is the highest position that this life began with, and InheritedAt the time of that event.
	Inherited             int64
	LatestAt, InheritedAt time.Time
}

// Witness remembers how far one replica has seen history reach, which a store that has gone back cannot. Every Store
// keeps one. Its zero value is ready.
type Witness struct {
	mu sync.Mutex
	// seen has the highest position of each life that has not been accounted for.
	seen    map[int64]int64
	rewinds int
}

// Saw notes a commit.
func (w *Witness) Saw(mark Mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.seen == nil {
		w.seen = map[int64]int64{}
	}
	w.seen[mark.Life] = max(w.seen[mark.Life], mark.Position)
}

// Check holds what was seen before it called read against what that gives. Each break is told of once. Calls must not
// overlap.
func (w *Witness) Check(read func() (Extent, error)) (found Continuity, _ error) {
	w.mu.Lock()
	before := maps.Clone(w.seen)
	w.mu.Unlock()
	extent, err := read()
	if err != nil {
		return found, err
	}
	defer w.Saw(extent.Latest)
	w.mu.Lock()
	defer w.mu.Unlock()
	for life, position := range before {
		kept, keptUntil := extent.Inherited, extent.InheritedAt
		if life == extent.Latest.Life {
			kept, keptUntil = extent.Latest.Position, extent.LatestAt
		}
		if position > kept {
			found.Rewound, found.KeptUntil = true, keptUntil
		}
		if position > kept || life != extent.Latest.Life {
			found.Broken = true
			delete(w.seen, life)
		}
	}
	if found.Rewound {
		w.rewinds++
	}
	return found, nil
}

// Rewinds counts the checks that have found commits missing.
func (w *Witness) Rewinds() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rewinds
}
