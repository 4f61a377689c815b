package explain

import "time"

// Trouble is the one thing about a workflow, a cron or a lock that most needs somebody to look.
type Trouble struct {
	// Kind is one of those below, or the kind of effect that keeps failing.
	Kind    string    `json:"kind"`
	Subject string    `json:"subject,omitempty"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
}

// The kinds of trouble that are no effect's.
const (
	TroubleFutile      = "FutileRetries"
	TroubleHalted      = "Halted"
	TroublePodWaiting  = "PodWaiting"
	TroubleUndelivered = "OutputsUndelivered"
)
