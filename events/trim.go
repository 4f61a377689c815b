package events

import "time"

// HistoryTrimmed records that old events of its own stream, such as a cron's or a lock's, have been removed. It
// changes nothing in the state. The last one of a stream accounts for all that is missing from it.
type HistoryTrimmed struct {
	fact `level:"2"`
	// Gaps are in order.
	Gaps       []Gap      `json:"gaps"`
	Checkpoint Checkpoint `json:"checkpoint"`
}

// Through is the version of the last event that was removed.
func (t HistoryTrimmed) Through() int {
	if len(t.Gaps) == 0 {
		return 0
	}
	return t.Gaps[len(t.Gaps)-1].Last
}

// GapAt gives the gap that a version is in.
func (t HistoryTrimmed) GapAt(version int) (Gap, bool) {
	for _, gap := range t.Gaps {
		if gap.First <= version && version <= gap.Last {
			return gap, true
		}
	}
	return Gap{}, false
}

// StandIn is the record that readers get in the place of the last event that was removed.
func (t HistoryTrimmed) StandIn() Record {
	return Record{Version: t.Through(), Time: t.Checkpoint.Time, Actor: ActorRetention, Event: t.Checkpoint}
}

// Gap is a series of events that have been removed. Its hashes, in hexadecimal, carry the chain across it.
type Gap struct {
	First int `json:"first"`
	Last  int `json:"last"`
	// Before is the hash that the first followed, and Hash is the last one's.
	Before string `json:"before"`
	Hash   string `json:"hash"`
}

// Checkpoint is what the removed events had come to. It is stored only within HistoryTrimmed. A store gives it to
// readers in the place of the last of those events, so that a fold needs to know nothing of trimming.
type Checkpoint struct {
	fact
	// Time is that of the last event that was removed, and CreatedAt that of the stream's first.
	Time      time.Time       `json:"time"`
	CreatedAt time.Time       `json:"createdAt"`
	Cron      *CronCheckpoint `json:"cron,omitempty"`
	Lock      *LockCheckpoint `json:"lock,omitempty"`

	Notifier *NotifierCheckpoint `json:"notifier,omitempty"`
}

// CronCheckpoint is what follows from a cron's ticks and runs. Its other events are never removed.
type CronCheckpoint struct {
	// Cursor is the last scheduled time that has been dealt with.
	Cursor        time.Time    `json:"cursor"`
	LastScheduled time.Time    `json:"lastScheduled,omitzero"`
	Succeeded     int          `json:"succeeded,omitempty"`
	Failed        int          `json:"failed,omitempty"`
	Active        []ActiveRun  `json:"active,omitempty"`
	Kept          []KeptRun    `json:"kept,omitempty"`
	Backlog       []QueuedTick `json:"backlog,omitempty"`
	Idle          IdleTicks    `json:"idle,omitzero"`

	Waiting []WaitingTick `json:"waiting,omitempty"`
	// Unrun are the ticks that will be late unless they run. Late is the last that was, if none has run since.
	Unrun   []UnrunTick `json:"unrun,omitempty" level:"2"`
	Late    UnrunTick   `json:"late,omitzero" level:"2"`
	LastRun LastRun     `json:"lastRun,omitzero" level:"2"`
}

// ActiveRun is a cron's run that has not finished.
type ActiveRun struct {
	Run
	Tick
	StartedAt time.Time `json:"startedAt"`
	Replaced  bool      `json:"replaced,omitempty"`
}

// KeptRun is a cron's run that has finished, and is still live.
type KeptRun struct {
	Run
	Phase      Phase     `json:"phase"`
	FinishedAt time.Time `json:"finishedAt"`
}

// QueuedTick is in a cron's backlog.
type QueuedTick struct {
	Time        time.Time `json:"time"`
	QueuedAt    time.Time `json:"queuedAt"`
	Parallelism int       `json:"parallelism,omitempty"`
}

// IdleTicks are those since the last that started a run.
type IdleTicks struct {
	Ticks  int       `json:"ticks"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	Error  bool      `json:"error,omitempty"`
	Cause  Cause     `json:"cause,omitempty"`
}

// LockCheckpoint has the claims that had not ended, and the limit that was read for them.
type LockCheckpoint struct {
	Holders []OpenClaim `json:"holders,omitempty"`
	Queue   []OpenClaim `json:"queue,omitempty"`
	Reading *LimitRead  `json:"reading,omitempty"`
}

// OpenClaim waits or holds, and says since when.
type OpenClaim struct {
	Claim
	Since time.Time `json:"since"`
}
