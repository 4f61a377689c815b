package pages

import (
	"cmp"
	"embed"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

//go:embed starters
var starters embed.FS

// Source is a stored object, or a workflow, with the manifest to begin from.
type Source struct {
	Listing  projections.Listing
	Manifest json.RawMessage
	Edits    []projections.Entry
	Older    projections.AuditCursor
}

// DraftView is the editor. With a Base, saving replaces the object of the Stream.
type DraftView struct {
	Stream                     events.Stream
	Base, Heading, Text, Leave string
	Kinds                      []Link
	Notices                    []Notice
	Versions                   []Version
	Older                      string
}

var sectionsOfKinds = map[events.Kind]string{
	events.KindWorkflow: "Workflows", events.KindCron: "Crons", events.KindNotifier: "Notifiers",
	events.KindTemplate: "Templates", events.KindClusterTemplate: "Templates", events.KindBinding: "Templates",
}

// NewDraft begins with an example of the kind that the address names.
func NewDraft(f Frame) Page {
	kind := events.Kind(f.Query.Get("kind"))
	if sectionsOfKinds[kind] == "" {
		kind = events.KindWorkflow
	}
	starter, _ := starters.ReadFile("starters/" + string(kind) + ".yaml") // Each kind has one.
	v := DraftView{Stream: events.Stream{Namespace: f.Namespace}, Heading: "New " + kindNames[kind], Text: string(starter)}
	if f.Namespace == "" && kind != events.KindClusterTemplate {
		namespace := "default"
		if len(f.Namespaces) > 0 {
			namespace = f.Namespaces[0]
		}
		v.Text = strings.Replace(v.Text, "metadata:\n", "metadata:\n  namespace: "+namespace+"\n", 1)
	}
	for _, other := range spec.Kinds {
		v.Kinds = append(v.Kinds, Link{kindNames[other], f.With("kind", string(other)), other == kind})
	}
	return Page{Frame: f, Title: v.Heading, Section: sectionsOfKinds[kind], Body: v, view: "editor"}
}

// DraftOf edits a live stored object, whose manifest has the digest. Of any other it makes a new one.
func DraftOf(f Frame, source Source, digest string) (Page, error) {
	stream := source.Listing.Stream
	v := DraftView{
		Stream: stream, Base: digest, Heading: "Edit " + stream.Name, Leave: f.Of(stream), Notices: keeperNotices(source.Listing),
	}
	switch {
	case stream.Kind == events.KindWorkflow:
		v.Base, v.Heading, v.Notices = "", "A copy of "+stream.Name, nil
	case !source.Listing.Live:
		v.Base, v.Heading = "", "Create "+stream.Name+" again"
	}
	for i, edit := range source.Edits {
		number, isLatest := strconv.Itoa(edit.Version), i == 0 && f.Query.Get("after") == ""
		isShown := edit.Version == f.Number("version") || (isLatest && f.Number("version") == 0)
		v.Versions = append(v.Versions, Version{Link{"Version " + number, f.With("version", number), isShown}, edit.Actor, edit.Time})
	}
	if source.Older != "" {
		v.Older = f.With("after", string(source.Older))
	}
	document, err := spec.ReadJSON(editable(source.Manifest, stream))
	if err == nil {
		v.Text, err = document.YAML()
	}
	return Page{Frame: f, Title: v.Heading, Section: sectionsOfKinds[stream.Kind], Body: v, view: "editor"}, err
}

// editable leaves out what the service has added to a manifest. A workflow gets a name that is free.
func editable(manifest json.RawMessage, of events.Stream) json.RawMessage {
	var written struct {
		spec.Header
		Spec json.RawMessage `json:"spec"`
	}
	if json.Unmarshal(manifest, &written) != nil {
		return manifest
	}
	meta := &written.Metadata
	maps.DeleteFunc(meta.Labels, func(key, _ string) bool { return strings.HasPrefix(key, spec.LabelCreator) })
	if of.Kind == events.KindWorkflow {
		meta.Name, meta.GenerateName = "", cmp.Or(meta.GenerateName, of.Name+"-")
		meta.Finalizers, meta.OwnerReferences = nil, nil
		origins := []string{spec.LabelCron, spec.LabelTemplate, spec.LabelClusterTemplate, spec.LabelBinding, spec.LabelResubmittedFrom}
		for _, origin := range origins {
			delete(meta.Labels, origin)
		}
		delete(meta.Annotations, spec.AnnotationPodNameFormat)
	}
	encoded, _ := json.Marshal(written) // It has just been decoded.
	return encoded
}

func keeperNotices(listing projections.Listing) []Notice {
	keeper := projections.KeeperOf(listing.Manifest)
	if keeper == "" || !listing.Live {
		return nil
	}
	return []Notice{{
		Class: "warning", Title: "Kept by " + cut(100, keeper) + ".",
		Reason: "Its next sync may undo what is changed here. Change it in its source.",
	}}
}

// Review is what saving a draft would do. Without a Manifest, the draft is refused.
type Review struct {
	Stream             events.Stream
	Manifest, Replaces json.RawMessage
	Preview            *projections.Part
	// NewBase is set if somebody else has saved since the draft was begun.
	NewBase string
}

type reviewView struct {
	Verb, Subject, NewBase string
	IsRefused, IsEdit      bool
	Changes                []DiffLine
	Graph                  Drawing
}

// Render writes the two parts that the editor's script patches in.
func (r Review) Render(w io.Writer, f Frame) error {
	v := reviewView{Verb: "Create", NewBase: r.NewBase, IsRefused: r.Manifest == nil, IsEdit: r.Replaces != nil}
	v.Subject = "the " + kindNames[r.Stream.Kind] + " " + r.Stream.Name
	switch {
	case v.IsRefused:
	case v.IsEdit:
		v.Verb, v.Changes = "Save", diffLinesOf(projections.DiffAsYAML(editable(r.Replaces, r.Stream), editable(r.Manifest, r.Stream)))
	case r.Stream.Kind == events.KindWorkflow:
		v.Verb, v.Subject = "Submit", "this workflow"
	}
	if r.Stream.Namespace != "" {
		v.Subject += " in " + r.Stream.Namespace
	}
	if r.Preview != nil {
		v.Graph = (&run{Frame: f, root: r.Preview, isPreview: true}).drawing()
	}
	return pages()["editor"].ExecuteTemplate(w, "review", v)
}

// upkeepOf offers to edit and to delete a stored object, or to create a deleted one again.
func upkeepOf(f Frame, listing projections.Listing, consequence string) (actions []Action) {
	stream := listing.Stream
	may := func(verb string) bool { return f.MayIn(stream.Namespace, verb, stream.Kind) }
	switch {
	case listing.Live && may("update"):
		actions = append(actions, Action{ID: "edit", Text: "Edit", Href: f.editorOf(stream)})
	case !listing.Live && may("create"):
		actions = append(actions, Action{ID: "edit", Text: "Create again", Href: f.editorOf(stream)})
	}
	if listing.Live && may("delete") {
		actions = append(actions, deletionOf(f, stream, consequence))
	}
	return actions
}

func deletionOf(f Frame, stream events.Stream, consequence string) Action {
	return Action{
		ID: "delete", Text: "Delete", Class: "danger", Method: http.MethodDelete, Route: f.route(stream, ""),
		Explanation: "Deletes the " + kindNames[stream.Kind] + " " + stream.Name + ". " + consequence,
	}
}

// creationOf leads to the editor, if the user may create the kind in any of the page's namespaces.
func creationOf(f Frame, kind events.Kind) []Action {
	for _, namespace := range f.Covers() {
		if kind == events.KindClusterTemplate {
			namespace = ""
		}
		if f.MayIn(namespace, "create", kind) {
			return []Action{{ID: "new", Text: "New", Class: "primary", Href: f.To("/new", "namespace", f.Namespace, "kind", string(kind))}}
		}
	}
	return nil
}
