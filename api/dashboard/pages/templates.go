package pages

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/template"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Stored is a template in the list, or the head of its page.
type Stored struct {
	Stream                        events.Stream
	Href, Description, Entrypoint string
	Version                       int
	CreatedAt                     time.Time
	Parameters                    []spec.Parameter
}

func storedOf(f Frame, listing projections.Listing) Stored {
	// Decoding the templates themselves would cost a list far more than it shows.
	var manifest struct {
		spec.Header
		Spec struct {
			Entrypoint string          `json:"entrypoint"`
			Arguments  spec.Parameters `json:"arguments"`
		} `json:"spec"`
	}
	_ = json.Unmarshal(listing.Manifest, &manifest) // One that cannot be read is still listed.
	return Stored{
		Stream: listing.Stream, Href: f.Of(listing.Stream), Version: listing.Version, CreatedAt: listing.CreatedAt,
		Description: cut(300, manifest.Metadata.Annotations["workflows.argoproj.io/description"]),
		Entrypoint:  manifest.Spec.Entrypoint, Parameters: manifest.Spec.Arguments.Parameters,
	}
}

// TemplateKinds are the choices of the list of templates.
var TemplateKinds = []Choice[events.Kind]{
	{"", "Namespaced", events.KindTemplate}, {"cluster", "Cluster", events.KindClusterTemplate},
}

// Templates shows a page of them.
func Templates(f Frame, found Found) Page {
	var rows []Stored
	for _, listing := range found.Listings {
		rows = append(rows, storedOf(f, listing))
	}
	slices.SortFunc(rows, func(a, b Stored) int {
		return cmp.Or(cmp.Compare(a.Stream.Namespace, b.Stream.Namespace), cmp.Compare(a.Stream.Name, b.Stream.Name))
	})
	return Page{Frame: f, Title: "Templates", Section: "Templates", Refresh: 5 * time.Second, view: "templates", Body: struct {
		Rows  []Stored
		Kinds []Link
		More
	}{rows, linksOf(f, "kind", TemplateKinds), moreOf(f, found)}}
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
	Submit    *Action
	Hindrance string
	Versions  []Version
	Older     string
	Shown     int
	Changes   []DiffLine
	Manifest  string
	Runs      Table
	AllRuns   string
}

// Template shows the version that the address names, or else the last. history has it and those before it, and runs
// are its latest.
func Template(f Frame, listing projections.Listing, history []events.Record, runs Found) Page {
	stream := listing.Stream
	v := TemplateView{
		Stored: storedOf(f, listing), Deleted: !listing.Live, Runs: tableOf(f, runs),
		Shown: history[len(history)-1].Version,
	}
	v.AllRuns = f.To("/workflows", "namespace", f.Namespace, "template", stream.Name)
	if stream.Kind == events.KindClusterTemplate {
		v.AllRuns = f.To("/workflows", "namespace", f.Namespace, "label", spec.LabelClusterTemplate+"="+stream.Name)
	}
	switch {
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
	state := template.New(stream)
	state.Manifest = listing.Manifest // The page may begin with refused edits, which have none.
	for i, record := range history {
		before := state.Manifest
		state.Apply(record)
		if record.Version == v.Shown {
			v.Manifest = cut(longestDocument, yamlOf(state.Manifest))
			if i > 0 {
				v.Changes = differences(yamlOf(before), yamlOf(state.Manifest))
			}
		}
		number := strconv.Itoa(record.Version)
		title := "Version " + number
		if _, isRefused := record.Event.(events.ObjectRefused); isRefused {
			title = "Refused edit"
		}
		if i > 0 || record.Version == 1 {
			v.Versions = append(v.Versions, Version{
				Link{title, f.With("version", number), record.Version == v.Shown}, record.Actor,
				record.Time,
			})
		} else {
			v.Older = f.With("version", number)
		}
	}
	slices.Reverse(v.Versions)
	return Page{Frame: f, Title: stream.Name, Section: "Templates", Refresh: 3 * time.Second, Body: v, view: "template"}
}

func differences(before, after string) (lines []DiffLine) {
	const context, mostLines = 3, 2_000
	diff, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), context) // Its own edits always fit.
	for i, hunk := range diff.Hunks {
		if i > 0 {
			lines = append(lines, DiffLine{Class: "gap"})
		}
		for _, line := range hunk.Lines {
			class := map[udiff.OpKind]string{udiff.Insert: "added", udiff.Delete: "removed"}[line.Kind]
			lines = append(lines, DiffLine{class, cut(longestValue, strings.TrimSuffix(line.Content, "\n"))})
		}
	}
	if len(lines) > mostLines {
		return append(lines[:mostLines], DiffLine{"gap", plural(len(lines)-mostLines, "more line")})
	}
	return lines
}
