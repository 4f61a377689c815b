package pages

import (
	"net/http"
	"strconv"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// mendingOf offers to run a failed step again, and to mark it as done. It says why not, if one of them cannot be.
func mendingOf(f Frame, o outlook, n *history.Node) (actions []Action, hindrance string) {
	s := o.History()
	if !s.Live || !n.Phase.Unsuccessful() || !f.May("update", events.KindWorkflow) {
		return nil, ""
	}
	mending := o.mendingOf(n, f.approver())
	switch {
	case !mending.IsFailedStep:
		return nil, ""
	case mending.WhyNotRetry != nil:
		return nil, "It cannot be retried by itself now: " + mending.WhyNotRetry.Error() + "."
	}
	selector := hidden("nodeFieldSelector", "id="+n.ID)
	actions = []Action{{
		ID: "retry-step", Text: "Retry this step", Method: http.MethodPut, Route: f.route(s.Stream, "retry-steps"),
		Inputs:      []Input{selector},
		Explanation: "Runs this step again, and all that came after it. Other steps stay as they are.",
	}}
	if mending.WhyNotDone != nil {
		return actions, "It cannot be marked as done: " + mending.WhyNotDone.Error() + "."
	}
	return append(actions, Action{
		ID: "mark-done", Text: "Mark as done", Method: http.MethodPut, Route: f.route(s.Stream, "mark-done"),
		Explanation: "The step succeeds without running, and the workflow goes on after it. Artifacts that it saved are passed on as they are.",
		Inputs:      append(outputInputs(mending.Outputs), reasonInput, selector),
	}), ""
}

// Today is how the stored templates differ from those that a workflow ran with. Problem says why they cannot be used.
type Today struct {
	projections.TemplateChanges
	Problem string
}

// TemplatesView is the tab that shows that.
type TemplatesView struct {
	Pinned  []Link
	Changes []TemplateDiff
	Problem string
	// IsCompared is false for a user who could not retry.
	IsCompared bool
	Actions    []Action
}

// TemplateDiff is what has changed in one.
type TemplateDiff struct {
	Title string
	Lines []DiffLine
}

func templatesOf(f Frame, s *history.Workflow, today *Today) *TemplatesView {
	v := &TemplatesView{}
	for _, pinned := range projections.PinnedTemplates(s) {
		v.Pinned = append(v.Pinned, pinnedLink(f, s, pinned))
	}
	if today == nil {
		return v
	}
	v.IsCompared, v.Problem = true, today.Problem
	for _, change := range today.Changes {
		v.Changes = append(v.Changes, TemplateDiff{change.Title(), diffLinesOf(change.Diff)})
	}
	if len(v.Changes) > 0 && canBeRetried(s) {
		v.Actions = []Action{{
			ID: "retry-latest", Text: "Retry with these changes", Class: "primary",
			Method: http.MethodPut, Route: f.route(s.Stream, "retry"),
			Explanation: "Runs the steps that failed again, and all that comes after them, with today's templates. What succeeded is kept.",
			Inputs:      []Input{{Field: "latestTemplates", Type: "flag"}, hidden("templatesDigest", today.Digest)},
		}}
	}
	return v
}

func pinnedLink(f Frame, s *history.Workflow, pinned events.PinnedTemplate) Link {
	stored := events.Stream{UID: pinned.UID, Kind: pinned.Kind, Namespace: s.Stream.Namespace, Name: pinned.Name}
	version := strconv.Itoa(pinned.Version)
	return Link{Text: "template " + pinned.Name + ", version " + version, Href: f.Of(stored, "uid", pinned.UID, "version", version)}
}
