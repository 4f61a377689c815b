package pages

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Action is a button that sends its Inputs to a REST route. With an Explanation, it asks first.
type Action struct {
	ID, Text, Explanation string
	// Class is primary, danger or empty.
	Class         string
	Method, Route string
	// Href, if set, makes it a link.
	Href   string
	Inputs []Input
	// Opens is the start of the address of the workflow that it makes, if it makes one.
	Opens string
	// DryRun is the route that counts what it would queue, if the user is to see that first.
	DryRun string
}

// Input is one value of a request.
type Input struct {
	// Field is its path in the body, with dots.
	Field, Label, Help, Value string
	// Type is an input element's, textarea, or flag for a hidden true. With Choices it does not count.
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

func outputInputs(asked []spec.Parameter) (inputs []Input) {
	for _, output := range asked {
		input := inputOf(output)
		input.Field, input.Entry = "outputParameters", output.Name
		inputs = append(inputs, input)
	}
	return inputs
}

var reasonInput = Input{Field: "message", Type: "text", Label: "Reason", Help: "It is kept in the history.", Required: true}

func canBeRetried(s *history.Workflow) bool {
	return s.Live && s.Halted == "" && s.Phase.Unsuccessful() && s.Imported == nil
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
	retrying := "Runs the steps that failed again, and all that comes after them. What succeeded is kept."
	if len(s.Definition.Templates) > 0 {
		retrying += " Stored templates stay as they were; the Templates tab retries with today's."
	}
	active, sound := s.Live && !s.Finished(), s.Halted == ""
	offer(canBeRetried(s), "update", Action{
		Text: "Retry", Class: "primary", Inputs: parameters, Explanation: retrying,
	})
	offer(active && sound && s.Shutdown == "" && !s.Suspended, "update", Action{Text: "Suspend"})
	resume := Action{Text: "Resume", Class: "primary"}
	if slices.ContainsFunc(s.Nodes, func(n *history.Node) bool { return isWaitingSuspend(n) && n.Approval == nil }) {
		resume.Explanation = "Lets the workflow go on. That also approves every waiting step that anybody may resume."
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
	if o.canBeResubmitted() && f.May("create", events.KindWorkflow) {
		actions = append(actions, Action{ID: "edit", Text: "Edit a copy", Href: f.editorOf(s.Stream)})
	}
	if s.Live && f.May("delete", events.KindWorkflow) {
		actions = append(actions, deletionOf(f, s.Stream, deletingWorkflow))
	}
	return actions
}
