package projections

import (
	"cmp"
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
	// Trouble is Wakeline's own.
	Trouble *explain.Trouble `json:"trouble,omitempty"`
}

// The kinds of a cron's trouble, beside explain.TroubleHalted.
const (
	TroubleSkipping    = "SkippingTicks"
	TroubleUnsubmitted = "SubmissionError"
)

// CronTrouble is nil if all is well. A suspension and a false `when` are what somebody asked for.
func CronTrouble(s *cron.State) *explain.Trouble {
	switch idle := s.Idle; {
	case !s.Live:
	case s.Halted != "":
		return &explain.Trouble{Kind: explain.TroubleHalted, Reason: s.Halted, Since: s.Cursor}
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

func cronStatusOf(s *cron.State) CronStatus {
	status := CronStatus{
		Phase: "Active", LastScheduledTime: metav1.NewTime(s.LastScheduled),
		Succeeded: s.Succeeded, Failed: s.Failed, Conditions: haltedCondition(s.Halted), Trouble: CronTrouble(s),
	}
	if s.Stopped != "" {
		status.Phase = "Stopped"
	}
	if s.Idle.Error {
		status.Conditions = append(status.Conditions, Condition{
			Type: "SubmissionError", Status: "True", Message: s.Idle.Reason,
		})
	}
	for _, run := range s.Active {
		status.Active = append(status.Active, corev1.ObjectReference{
			APIVersion: spec.APIVersion, Kind: string(events.KindWorkflow),
			Namespace: s.Stream.Namespace, Name: run.Name, UID: types.UID(run.UID),
		})
	}
	return status
}
