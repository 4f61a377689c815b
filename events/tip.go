package events

// Hash is an event's link in its stream's chain, as raw bytes. It covers that event and all before it.
type Hash string

// Tip is the last stored event that a folded state has seen. A version alone does not say which that is: a database
// that has lost its last commits gives the same versions to other events.
type Tip struct {
	Version int
	// Hash is empty if it is not known, and the tip then vouches for nothing.
	Hash Hash
}

// Tip is that of a state which has folded the stored record last.
func (r Record) Tip() Tip { return Tip{Version: r.Version, Hash: r.Hash} }
