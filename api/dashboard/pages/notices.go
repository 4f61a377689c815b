package pages

import (
	"cmp"
	"strings"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Notice is something that whoever opens a page should see first.
type Notice struct {
	Class         string
	Subject       Link
	Title, Reason string
	Actions       []Action
}

// Key keeps a notice's open dialog when the notices before it go.
func (n Notice) Key() string {
	if len(n.Actions) == 0 {
		return ""
	}
	return n.Actions[0].ID
}

const mostNotices = 3

func noticesOf(f Frame, o outlook) (notices []Notice) {
	s, trouble := o.History(), o.Trouble()
	if trouble != nil && (trouble.Kind == explain.TroubleHalted || f.Now.Sub(trouble.Since) >= projections.Patience) {
		notices = append(notices, noticeOf(*trouble))
	}
	if s.Timing.Late && !s.Finished() {
		notices = append(notices, Notice{Class: "warning", Title: "Late", Reason: "It has missed " + s.Timing.Due.Rule + ", and goes on."})
	}
	show := func(label, key string) Link {
		return Link{Text: cut(100, label), Href: f.With("node", key, "tab", "", "at", "", "items", "")}
	}
	for _, n := range s.Nodes {
		if isWaitingSuspend(n) && len(notices) < mostNotices {
			notices = append(notices, approvalNotice(f, o, n, show(n.ShortName(), n.ID)))
		}
	}
	if !s.Phase.Unsuccessful() {
		return notices
	}
	causes := projections.GraphOf(s, s).Causes(mostNotices)
	if len(causes) == 0 || s.Cause != events.CauseStepFailed {
		notices = append(notices, Notice{
			Class: lookOf(s.Phase).Class, Title: "The workflow failed", Reason: cut(500, s.Message),
		})
	}
	for _, cause := range causes {
		notices = append(notices, Notice{
			Class: lookOf(cause.Phase).Class, Subject: show(cause.Label, cause.Key), Title: "failed",
			Reason: cut(500, cause.Latest().Node.Message),
		})
	}
	return notices
}

var troubleTitles = map[string]string{
	notifier.TroubleFailing:        "Notifications do not get through",
	explain.TroubleHalted:          "Stopped by a fault in Wakeline",
	explain.TroubleUndelivered:     "A step cannot deliver its outputs",
	explain.TroubleFutile:          "A step's retries get nowhere",
	explain.TroublePodWaiting:      "A step cannot start",
	projections.TroubleSkipping:    "Skipping ticks",
	projections.TroubleUnsubmitted: "Its runs cannot be submitted",
	projections.TroubleBlocked:     "A tick waits for another cron in vain",
	projections.TroubleBinding:     "It cannot start its workflow",
	projections.TroubleRefused:     "Its Kubernetes object is invalid",
	projections.TroubleEditRefused: "Its last edit is invalid, and is not in force",
	projections.TroubleLimit:       "Its limit cannot be read",
	projections.ConcernTickLate:    "A tick is late",
	projections.ConcernRunFailed:   "Its last run failed",
	projections.ConcernLate:        "Late",
	projections.ConcernApproval:    "Waiting for approval",
	events.EffectCreatePod:         "A pod cannot be created",
	events.EffectCollectArtifacts:  "Artifacts cannot be deleted",
}

func noticeOf(trouble explain.Trouble) Notice {
	notice := Notice{
		Class: "warning", Title: cmp.Or(troubleTitles[trouble.Kind], trouble.Kind+" keeps failing"),
		Reason: cut(500, trouble.Reason),
	}
	switch {
	case strings.HasPrefix(trouble.Kind, "Delete"):
		notice.Title = "A clean-up keeps failing (" + trouble.Kind + ")"
	case trouble.Kind == explain.TroubleHalted:
		notice.Class = "error"
	case trouble.Kind == projections.ConcernRunFailed:
		notice.Class = "failed"
	case trouble.Kind == projections.ConcernApproval:
		notice.Class = "suspended"
	}
	return notice
}
