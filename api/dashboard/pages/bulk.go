package pages

import (
	"net/http"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/events"
)

// Bulk is what can be done with the rows of a list that are selected. It has no Actions for a user who may do nothing.
type Bulk struct {
	Noun    string
	Actions []BulkAction
}

// BulkAction sends one request for each row that takes it. Operation is the end of its route, and empty for a delete.
type BulkAction struct {
	Text, Class, Explanation, Method, Operation string
	// verb is the right that it needs.
	verb string
}

// Selection is a row's checkbox. Takes has the texts of the actions that apply to it, and is empty if none does.
type Selection struct{ Name, Route, Takes string }

// What deleting each kind entails.
const (
	deletingWorkflow = "If it runs, it is terminated. Its pods are removed, and its history stays."
	deletingCron     = "Its runs are deleted with it, and those that run are terminated. The histories stay."
	deletingNotifier = "What it has not sent yet is dropped. Its history stays."
	deletingStored   = "Runs that have started go on. Its history stays, and it can be created again from there."
)

func bulkDelete(explanation string) BulkAction {
	return BulkAction{"Delete", "danger", explanation, http.MethodDelete, "", "delete"}
}

var bulkActions = map[events.Kind][]BulkAction{
	events.KindWorkflow: {
		{"Retry", "", "Runs the steps that failed again, and all that comes after them.", http.MethodPut, "retry", "update"},
		{"Resubmit", "", "Starts a new workflow from the manifest of each.", http.MethodPut, "resubmit", "create"},
		{"Stop", "danger", "Stops the steps that are running, and then runs the exit handlers.", http.MethodPut, "stop", "patch"},
		{"Terminate", "danger", "Stops everything at once. No exit handler runs.", http.MethodPut, "terminate", "patch"},
		bulkDelete("For each: " + deletingWorkflow),
	},
	events.KindCron: {
		{"Suspend", "", "Lets their ticks pass without a run.", http.MethodPut, "suspend", "patch"},
		{"Resume", "", "Has them run again from their next tick.", http.MethodPut, "resume", "patch"},
		bulkDelete("For each: " + deletingCron),
	},
	events.KindNotifier: {bulkDelete("For each: " + deletingNotifier)},
}

// selector gathers the actions that some row of a list takes.
type selector struct {
	frame   Frame
	kind    events.Kind
	offered []string
}

func (s *selector) all() []BulkAction {
	if actions := bulkActions[s.kind]; actions != nil {
		return actions
	}
	return []BulkAction{bulkDelete("For each: " + deletingStored)}
}

// of gives a row those of the named actions that the user may take.
func (s *selector) of(stream events.Stream, applies map[string]bool) Selection {
	var takes []string
	for _, action := range s.all() {
		if applies[action.Text] && s.frame.MayIn(stream.Namespace, action.verb, s.kind) {
			takes = append(takes, action.Text)
		}
	}
	s.offered = append(s.offered, takes...)
	return Selection{Name: stream.Name, Route: s.frame.route(stream, ""), Takes: strings.Join(takes, " ")}
}

func (s *selector) bulk() Bulk {
	isUnused := func(action BulkAction) bool { return !slices.Contains(s.offered, action.Text) }
	return Bulk{Noun: kindNames[s.kind], Actions: slices.DeleteFunc(slices.Clone(s.all()), isUnused)}
}

var onlyDelete = map[string]bool{"Delete": true}
