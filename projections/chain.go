package projections

import "github.com/wakeline/wakeline/events"

// Chain has what a run or a cron comes after, and what comes after it.
type Chain struct {
	// Each link of these is followed by those that are one further away through it.
	Earlier []ChainLink `json:"earlier,omitempty"`
	Later   []ChainLink `json:"later,omitempty"`
	// Partial says that it goes on beyond these.
	Partial bool `json:"partial,omitempty"`
}

// ChainLink is a run, a cron that has no run to show, or a binding that has started none.
type ChainLink struct {
	Kind events.Kind `json:"kind"`
	Name string      `json:"name"`
	UID  string      `json:"uid,omitempty"`
	// Phase is a run's.
	Phase events.Phase `json:"phase,omitempty"`
	// Distance is 1 for a neighbour.
	Distance int `json:"distance"`
	// Note says how it is tied to its neighbour, or what has gone wrong. In that case Trouble is set.
	Note    string `json:"note,omitempty"`
	Trouble bool   `json:"trouble,omitempty"`
}
