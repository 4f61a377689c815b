package projections

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/template"
	"github.com/wakeline/wakeline/events"
)

// TopicRunEnds is the end of every run in a namespace. A store gives a notice of each to the streams whose listed
// status has it under "follows".
const TopicRunEnds = string(events.KindWorkflow)

// TopicOfCron is every event of the crons of a name.
func TopicOfCron(name string) string { return string(events.KindCron) + "/" + name }

// FollowedBy gives the topics of a cron or a binding.
func FollowedBy(listing Listing) []string {
	if kind := listing.Stream.Kind; kind != events.KindCron && kind != events.KindBinding {
		return nil
	}
	var status struct {
		Follows []string `json:"follows"`
	}
	_ = json.Unmarshal(listing.Status, &status) // Most bindings have none.
	return status.Follows
}

// CronsAwaitedBy gives the names of those that a live cron waits for.
func CronsAwaitedBy(listing Listing) (names []string) {
	for _, topic := range FollowedBy(listing) {
		names = append(names, strings.TrimPrefix(topic, TopicOfCron("")))
	}
	return names
}

// LabelAfter is on a workflow that a binding has started after another's end, and has that one's UID. Nobody can set it.
const LabelAfter = "wakeline.io/after"

// TroubleBinding is the kind of trouble of a binding that has failed to start its workflow.
const TroubleBinding = "BindingFailed"

// BindingStatus is Wakeline's own. Only a binding that follows runs, or once did, has one.
type BindingStatus struct {
	Follows []string         `json:"follows,omitempty"`
	Trouble *explain.Trouble `json:"trouble,omitempty"`
	template.Failures
}

func bindingStatusOf(s *template.State, header spec.Header) json.RawMessage {
	status := BindingStatus{Failures: s.Failures}
	if s.Live && s.Stream.Kind == events.KindBinding && header.FollowsRuns() {
		status.Follows = []string{TopicRunEnds}
	}
	if status.Follows == nil && status.Latest == nil {
		return nil
	}
	for _, failure := range slices.Backward(status.Latest) {
		if !status.FailingSince.IsZero() && failure.Cause != events.CauseCycle {
			reason := fmt.Sprintf("it started nothing after %s: %s", failure.Run.Name, failure.Error)
			status.Trouble = &explain.Trouble{Kind: TroubleBinding, Reason: reason, Since: status.FailingSince}
			break
		}
	}
	return encode(status)
}

// FailuresOf reads a binding's listing.
func FailuresOf(listing Listing) template.Failures {
	var status BindingStatus
	_ = json.Unmarshal(listing.Status, &status) // Most have none.
	return status.Failures
}
