package pages

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/template"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Stored is a template or a binding in the list, or the head of its page.
type Stored struct {
	Stream                        events.Stream
	Href, Description, Entrypoint string
	Version                       int
	CreatedAt                     time.Time
	Parameters                    []spec.Parameter
	// Selector and Starts are a binding's.
	Selector  string
	Starts    Link
	Notices   []Notice
	Selection Selection
}

func storedOf(f Frame, listing projections.Listing) Stored {
	// Decoding the templates themselves would cost a list far more than it shows.
	var manifest struct {
		spec.Header
		Spec struct {
			Entrypoint string          `json:"entrypoint"`
			Arguments  spec.Parameters `json:"arguments"`
			Event      struct {
				Selector string `json:"selector"`
			} `json:"event"`
			Submit struct {
				Template spec.WorkflowTemplateRef `json:"workflowTemplateRef"`
			} `json:"submit"`
		} `json:"spec"`
	}
	_ = json.Unmarshal(listing.Manifest, &manifest) // One that cannot be read is still listed.
	stored := Stored{
		Stream: listing.Stream, Href: f.Of(listing.Stream), Version: listing.Version, CreatedAt: listing.CreatedAt,
		Description: cut(300, manifest.Metadata.Annotations["workflows.argoproj.io/description"]),
		Entrypoint:  manifest.Spec.Entrypoint, Parameters: manifest.Spec.Arguments.Parameters,
		Selector: cut(300, manifest.Spec.Event.Selector),
	}
	if starts := manifest.Spec.Submit.Template.Origin(); starts.Name != "" {
		stream := events.Stream{Kind: starts.Kind, Namespace: listing.Stream.Namespace, Name: starts.Name}
		stored.Starts = Link{Text: starts.Name, Href: f.Of(stream)}
	}
	if trouble := projections.TroubleOf(listing); trouble != nil {
		stored.Notices = []Notice{noticeOf(*trouble)}
	}
	return stored
}

// TemplateKinds are the choices of the list of templates.
var TemplateKinds = []Choice[events.Kind]{
	{"", "Namespaced", events.KindTemplate}, {"cluster", "Cluster", events.KindClusterTemplate},
	{"binding", "Event bindings", events.KindBinding},
}

// Templates shows a page of them.
func Templates(f Frame, kind events.Kind, found Found) Page {
	var rows []Stored
	selecting := selector{frame: f, kind: kind}
	for _, listing := range found.Listings {
		row := storedOf(f, listing)
		row.Selection = selecting.of(listing.Stream, onlyDelete)
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b Stored) int {
		return cmp.Or(len(b.Notices)-len(a.Notices), cmp.Compare(a.Stream.Namespace, b.Stream.Namespace),
			cmp.Compare(a.Stream.Name, b.Stream.Name))
	})
	return Page{Frame: f, Title: "Templates", Section: "Templates", Refresh: 5 * time.Second, view: "templates", Body: struct {
		Rows  []Stored
		Kinds []Link
		More
		Bulk        Bulk
		New         []Action
		AreBindings bool
	}{rows, linksOf(f, "kind", TemplateKinds), moreOf(f, found), selecting.bulk(), creationOf(f, kind), kind == events.KindBinding}}
}

// VersionsShown is how many of a template's versions its page lists.
const VersionsShown = 20

// Version is one edit.
type Version struct {
	Link
	Actor string
	Time  time.Time
}

// DiffLine is a line of a manifest. Its Class is added, removed, gap or empty.
type DiffLine struct{ Class, Text string }

// TemplateView is the page of one template.
type TemplateView struct {
	Stored
	Deleted bool
	// Submit is nil if the user may not, or it cannot be. Hindrance then says why.
	Submit        *Action
	Hindrance     string
	Versions      []Version
	Older         string
	Shown         int
	Changes       []DiffLine
	Manifest      string
	Runs          Table
	AllRuns, Grid string
	Actions       []Action
	// Restore leads to the editor, with an earlier version that is shown.
	Restore string
}

// Template shows the version that the address names, or else the last. history has it and those before it, and runs
// are its latest.
func Template(f Frame, listing projections.Listing, history []events.Record, runs Found) Page {
	stream := listing.Stream
	v := TemplateView{
		Stored: storedOf(f, listing), Deleted: !listing.Live, Runs: tableOf(f, runs),
		Shown: history[len(history)-1].Version,
	}
	v.AllRuns = f.To("/workflows", "namespace", f.Namespace, "label", projections.LabelOfRuns(stream.Kind)+"="+stream.Name,
		"since", listing.CreatedAt.UTC().Format(time.RFC3339Nano))
	v.Actions, v.Notices = upkeepOf(f, listing, deletingStored), append(v.Notices, keeperNotices(listing)...)
	if stream.Kind != events.KindBinding {
		v.Grid = f.gridOf(stream)
	}
	switch {
	case stream.Kind == events.KindBinding:
	case v.Deleted:
		v.Hindrance = "It has been deleted."
	case v.Entrypoint == "":
		v.Hindrance = "It has no entrypoint: other workflows call its templates."
	case f.Namespace == "":
		v.Hindrance = "Choose a namespace at the top of the page to submit it to."
	case !f.May("create", events.KindWorkflow):
		v.Hindrance = "You may not submit workflows in " + f.Namespace + "."
	default:
		v.Submit = new(submission(f, stream, f.Namespace, v.Parameters))
	}
	if asked := f.Number("version"); asked >= history[0].Version && asked < v.Shown {
		v.Shown = asked
	}
	v.addVersions(f, listing, history)
	return Page{Frame: f, Title: stream.Name, Section: "Templates", Refresh: 3 * time.Second, Body: v, view: "template"}
}

func (v *TemplateView) addVersions(f Frame, listing projections.Listing, history []events.Record) {
	state := template.New(listing.Stream)
	state.Manifest = listing.Manifest // The page may begin with events that have none.
	for i, record := range history {
		before, number := state.Manifest, strconv.Itoa(record.Version)
		state.Apply(record)
		title, isEdit := "Version "+number, false
		switch record.Event.(type) {
		case events.TemplateCreated, events.TemplateUpdated:
			isEdit = true
		case events.ObjectRefused:
			title = "Refused edit"
		default:
			title = events.Name(record.Event)
		}
		if record.Version == v.Shown {
			v.Manifest = cut(longestDocument, yamlOf(state.Manifest))
			if i > 0 {
				v.Changes = diffLinesOf(projections.DiffAsYAML(before, state.Manifest))
			}
			if isEdit && v.Shown < listing.Version && len(v.Actions) > 0 && v.Actions[0].Href != "" {
				v.Restore = f.editorOf(listing.Stream, "version", number)
			}
		}
		if i > 0 || record.Version == 1 {
			link := Link{title, f.With("version", number), record.Version == v.Shown}
			v.Versions = append(v.Versions, Version{link, record.Actor, record.Time})
		} else {
			v.Older = f.With("version", number)
		}
	}
	slices.Reverse(v.Versions)
}

// diffLinesOf takes the lines of a unified diff.
func diffLinesOf(unified []string) (lines []DiffLine) {
	const mostLines = 2_000
	classes := map[byte]string{'+': "added", '-': "removed"}
	for i, line := range unified[:min(len(unified), mostLines)] {
		if !strings.HasPrefix(line, "@@") {
			lines = append(lines, DiffLine{classes[line[0]], cut(longestValue, line[1:])})
		} else if i > 0 {
			lines = append(lines, DiffLine{Class: "gap"})
		}
	}
	if len(unified) > mostLines {
		lines = append(lines, DiffLine{"gap", plural(len(unified)-mostLines, "more line")})
	}
	return lines
}
