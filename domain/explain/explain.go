// Package explain is the shape of the answer to "why is nothing happening?".
package explain

import "time"

// Wait is one thing that a workflow or a cron is waiting for.
type Wait struct {
	// Subject is the node, pod or run that waits. It is empty for the workflow or the cron as a whole.
	Subject string    `json:"subject,omitempty"`
	For     string    `json:"for"`
	Since   time.Time `json:"since,omitzero"`
	// Next is what will happen, and At is when, if that is known.
	Next string    `json:"next,omitempty"`
	At   time.Time `json:"at,omitzero"`
	// Trouble is set if somebody should look.
	Trouble bool `json:"trouble,omitempty"`
}
