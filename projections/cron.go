package projections

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/history/legacy"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// CronStatus is Argo's status of a CronWorkflow.
type CronStatus struct {
	Phase             string                   `json:"phase"`
	Active            []corev1.ObjectReference `json:"active,omitempty"`
	LastScheduledTime metav1.Time              `json:"lastScheduledTime,omitzero"`
	Succeeded         int                      `json:"succeeded"`
	Failed            int                      `json:"failed"`
	Conditions        []Condition              `json:"conditions,omitempty"`
	// Trouble is Wakeline's own, and so is MoreActive, which counts the runs that Active leaves out.
	MoreActive int              `json:"moreActive,omitempty"`
	Trouble    *explain.Trouble `json:"trouble,omitempty"`
	// Concern says that a tick is late, or else that the last run failed.
	Concern *explain.Trouble `json:"concern,omitempty"`
	// Follows has the topics of the crons that it waits for.
	Follows []string `json:"follows,omitempty"`
}

// The kinds of a cron's trouble, beside explain.TroubleHalted.
const (
	TroubleSkipping    = "SkippingTicks"
	TroubleUnsubmitted = "SubmissionError"
	TroubleBlocked     = "TickBlocked"
)

// CronTrouble is nil if all is well. A suspension and a false `when` are what somebody asked for.
func CronTrouble(s *cron.State) *explain.Trouble {
	switch idle, blocked := s.Idle, s.BlockedTick(); {
	case !s.Live:
	case s.Halted != "":
		return &explain.Trouble{Kind: explain.TroubleHalted, Reason: s.Halted, Since: s.Cursor}
	case blocked != nil:
		return &explain.Trouble{Kind: TroubleBlocked, Reason: blocked.Reason, Since: blocked.Since}
	case idle.Ticks == 0 || !s.SuspendedAt.IsZero() || s.Stopped != "":
	case idle.Error:
		return &explain.Trouble{Kind: TroubleUnsubmitted, Reason: idle.Reason, Since: idle.Since}
	case cmp.Or(idle.Cause, legacy.CauseOfSkip(idle.Reason)) != events.CauseWhenFalse:
		return &explain.Trouble{
			Kind: TroubleSkipping, Reason: fmt.Sprintf("%s (%d in a row)", idle.Reason, idle.Ticks), Since: idle.Since,
		}
	}
	return nil
}

// listedRuns bounds the active runs in a cron's listing, so that writing it costs the same with any number of them.
const listedRuns = 100

// LeavesOutRuns reports whether a cron's listing has only some of its active runs.
func LeavesOutRuns(listing Listing) bool {
	var status CronStatus
	return json.Unmarshal(listing.Status, &status) == nil && status.MoreActive > 0
}

// WholeCron is a cron's listing with all of its active runs.
func WholeCron(s *cron.State) Listing {
	listing := OfCron(s, 0)
	listing.Status = encode(cronStatusOf(s, len(s.Active)))
	return listing
}

// cronStatusOf has at most that many of the active runs, the oldest first.
func cronStatusOf(s *cron.State, runs int) CronStatus {
	status := CronStatus{
		Phase: "Active", LastScheduledTime: metav1.NewTime(s.LastScheduled),
		Succeeded: s.Succeeded, Failed: s.Failed, Conditions: haltedCondition(s.Halted), Trouble: CronTrouble(s),
		Concern: CronConcern(s),
	}
	for _, name := range s.Awaits() {
		status.Follows = append(status.Follows, TopicOfCron(name))
	}
	if s.Stopped != "" {
		status.Phase = "Stopped"
	}
	if s.Idle.Error {
		status.Conditions = append(status.Conditions, Condition{
			Type: "SubmissionError", Status: "True", Message: s.Idle.Reason,
		})
	}
	status.MoreActive = max(0, len(s.Active)-runs)
	for _, run := range s.Active[:len(s.Active)-status.MoreActive] {
		status.Active = append(status.Active, corev1.ObjectReference{
			APIVersion: spec.APIVersion, Kind: string(events.KindWorkflow),
			Namespace: s.Stream.Namespace, Name: run.Name, UID: types.UID(run.UID),
		})
	}
	return status
}

// Backfilled is what a backfill has queued, or would.
type Backfilled struct {
	events.CronBackfillRequested
	// AlreadyRun counts the times of the range that are left out, since they have had their run or are queued for it.
	AlreadyRun int `json:"alreadyRun,omitempty"`
}
