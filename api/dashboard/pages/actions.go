package pages

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Action is a button that sends its Inputs to a REST route. With an Explanation, it asks first.
type Action struct {
	ID, Text, Explanation string
	// Class is primary, danger or empty.
	Class         string
	Method, Route string
	Inputs        []Input
	// Opens is the start of the address of the workflow that it makes, if it makes one.
	Opens string
	// DryRun is the route that counts what it would queue, if the user is to see that first.
	DryRun string
}

// Input is one value of a request.
type Input struct {
	// Field is its path in the body, with dots.
	Field, Label, Help, Value string
	// Type is an input element's, or textarea. With Choices it does not count.
	Type    string
	Choices []string
	// Pair adds NAME=VALUE to a list, if the value was changed or Always is set. Entry adds to the text of a JSON object.
	Pair, Entry string
	Always      bool
	// Required refuses an empty value, which HasNoDefault only warns of.
	Required, HasNoDefault bool
}

// Key tells it from the other inputs of its form, so that what is typed stays with it when those change.
func (i Input) Key() string { return i.Field + "/" + i.Pair + i.Entry }

func hidden(field, value string) Input { return Input{Field: field, Type: "hidden", Value: value} }

// inputOf asks for a parameter, in a textarea since an input would join the lines that are pasted into it.
func inputOf(p spec.Parameter) Input {
	input := Input{Label: p.Name, Help: p.Description, Type: "textarea"}
	switch value := cmp.Or(p.Value, p.Default); {
	case p.Value == nil && p.ValueFrom != nil && p.ValueFrom.ConfigMapKeyRef != nil:
		input.Help = strings.TrimSpace(input.Help + " Left empty, it is read from its ConfigMap.")
	case value != nil:
		input.Value = *value
	default:
		input.HasNoDefault, input.Always = true, true
	}
	if !slices.ContainsFunc(p.Enum, expression.HasTags) {
		input.Choices = p.Enum
	}
	if len(input.Choices) > 0 && !slices.Contains(input.Choices, input.Value) {
		input.Choices, input.Required = append([]string{input.Value}, input.Choices...), input.HasNoDefault
	}
	return input
}

func argumentInputs(field string, arguments []spec.Parameter) (inputs []Input) {
	for _, argument := range arguments {
		input := inputOf(argument)
		input.Field, input.Pair = field, argument.Name
		inputs = append(inputs, input)
	}
	return inputs
}

// submission makes a workflow from a stored template or a cron.
func submission(f Frame, from events.Stream, namespace string, arguments []spec.Parameter) Action {
	inputs := argumentInputs("submitOptions.parameters", arguments)
	for i, input := range inputs {
		// The run gets what the form shows, even if its source has been edited since. Only the author's own text may hold
		// tags, and a browser changes carriage returns.
		isPlain := !expression.HasTags(input.Value) && !strings.Contains(input.Value, "\r")
		inputs[i].Always = input.Always || (isPlain && input.Value != "")
	}
	return Action{
		ID: "submit", Text: "Submit", Class: "primary", Method: http.MethodPost,
		Route: f.To("/api/v1/workflows/" + namespace + "/submit"), Opens: f.To("/workflows/" + namespace + "/"),
		Inputs: append(inputs, hidden("resourceKind", string(from.Kind)), hidden("resourceName", from.Name)),
	}
}

// actionsOf offers only what the workflow would take, and the user may do.
func actionsOf(f Frame, o outlook) (actions []Action) {
	s, parameters := o.History(), argumentInputs("parameters", o.arguments())
	offer := func(applies bool, verb string, action Action) {
		if applies && f.May(verb, events.KindWorkflow) {
			action.ID = strings.ToLower(action.Text)
			action.Method, action.Route = http.MethodPut, f.route(s.Stream, action.ID)
			actions = append(actions, action)
		}
	}
	active, sound := s.Live && !s.Finished(), s.Halted == ""
	offer(s.Live && sound && s.Phase.Unsuccessful() && s.Imported == nil, "update", Action{
		Text: "Retry", Class: "primary", Inputs: parameters,
		Explanation: "Runs the steps that failed again, and all that comes after them. What succeeded is kept.",
	})
	offer(active && sound && s.Shutdown == "" && !s.Suspended, "update", Action{Text: "Suspend"})
	resume := Action{Text: "Resume", Class: "primary"}
	if slices.ContainsFunc(s.Nodes, isWaitingSuspend) {
		resume.Explanation = "Lets the workflow go on. That also approves every step that is waiting to be resumed."
	}
	offer(active && sound && s.Suspended, "update", resume)
	offer(o.canBeResubmitted(), "create", Action{
		Text: "Resubmit", Opens: f.To("/workflows/" + s.Stream.Namespace + "/"),
		Explanation: "Starts a new workflow from this one's manifest.",
		Inputs: append(slices.Clip(parameters), Input{
			Field: "memoized", Type: "checkbox", Label: "Reuse the results of the steps that succeeded",
		}),
	})
	offer(active && sound && s.Shutdown == "", "patch", Action{
		Text: "Stop", Class: "danger", Explanation: "Stops the steps that are running, and then runs the exit handlers.",
	})
	offer(active && s.Shutdown != spec.ShutdownTerminate, "patch", Action{
		Text: "Terminate", Class: "danger", Explanation: "Stops everything at once. No exit handler runs.",
	})
	return actions
}

func isWaitingSuspend(n *history.Node) bool {
	return n.Type == events.NodeSuspend && n.Phase == events.Running
}

// approvalOf ends a Suspend node's wait, either way.
func approvalOf(f Frame, o outlook, n *history.Node, place string) []Action {
	if !isWaitingSuspend(n) || !f.May("update", events.KindWorkflow) {
		return nil
	}
	ending := func(text, class, explanation string, phase events.Phase) Action {
		return Action{
			ID: strings.ToLower(text) + "-" + place + "-" + n.ID, Text: text, Class: class, Explanation: explanation,
			Method: http.MethodPut, Route: f.route(o.History().Stream, "set"),
			Inputs: []Input{hidden("nodeFieldSelector", "id="+n.ID), hidden("phase", string(phase))},
		}
	}
	name := cut(100, n.ShortName())
	approve := ending("Approve", "primary", "The step "+name+" succeeds, and the workflow goes on.", events.Succeeded)
	reject := ending("Reject", "danger", "The step "+name+" fails.", events.Failed)
	for _, question := range o.questions(n) {
		input := inputOf(question)
		input.Field, input.Entry = "outputParameters", question.Name
		approve.Inputs = append(approve.Inputs, input)
	}
	note := Input{Field: "message", Type: "text", Label: "Note", Help: "Optional. It is kept in the history."}
	approve.Inputs, reject.Inputs = append(approve.Inputs, note), append(reject.Inputs, note)
	return []Action{approve, reject}
}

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
			notices = append(notices, Notice{
				Class: "suspended", Subject: show(n.ShortName(), n.ID), Title: "is waiting to be resumed",
				Actions: approvalOf(f, o, n, "notice"),
			})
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
