package projections

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/events"
)

// Patience is how long a pod may wait, or an effect fail, before it needs attention. Most mend themselves sooner.
const Patience = 30 * time.Second

// Concern is a workflow, a cron or a lock that needs attention.
type Concern struct {
	Stream events.Stream
	explain.Trouble
}

// TroubleLimit is the Kind of the Concern of a lock whose limit cannot be read.
const TroubleLimit = "LimitUnknown"

// ConcernsOf picks those that need attention now: the halted first and approvals last, and among equals the oldest.
func ConcernsOf(listings []Listing, now time.Time) (concerns []Concern) {
	for _, listing := range listings {
		trouble := TroubleOf(listing)
		mayMendItself := trouble != nil && listing.Stream.Kind == events.KindWorkflow && trouble.Kind != explain.TroubleHalted
		if trouble != nil && (!mayMendItself || now.Sub(trouble.Since) >= Patience) {
			concerns = append(concerns, Concern{listing.Stream, *trouble})
		}
		concerns = append(concerns, besideTrouble(listing)...)
	}
	rank := func(c Concern) int {
		switch c.Kind {
		case explain.TroubleHalted:
			return 0
		case ConcernApproval:
			return 2
		}
		return 1
	}
	slices.SortStableFunc(concerns, func(a, b Concern) int { return cmp.Or(rank(a)-rank(b), a.Since.Compare(b.Since)) })
	return concerns
}

// TroubleOf reads a listing of any kind, and gives nil if all is well.
func TroubleOf(listing Listing) *explain.Trouble {
	var status struct {
		Trouble *explain.Trouble `json:"trouble"`
		Problem string           `json:"problem"`
		Queue   []LockRequest    `json:"queue"`
	}
	_ = json.Unmarshal(listing.Status, &status) // A template has none.
	if status.Problem != "" && len(status.Queue) > 0 {
		return &explain.Trouble{Kind: TroubleLimit, Reason: status.Problem, Since: status.Queue[0].Since}
	}
	return status.Trouble
}
