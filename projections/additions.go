package projections

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/history"
)

// Additions are what an operator adds to the dashboard, in the form of Argo's `links` and `columns`.
type Additions struct {
	Links   []OutsideLink
	Columns []MetadataColumn
}

// OutsideLink leads to another tool. Its URL may hold placeholders, as in ${metadata.name}.
type OutsideLink struct {
	Name  string `json:"name"`
	Scope string `json:"scope"`
	URL   string `json:"url"`
	// Target is the browsing context in which it opens.
	Target string `json:"target,omitempty"`
}

// The scopes of a link that have a place in the dashboard.
const (
	LinkOfWorkflow = "workflow"
	LinkOfList     = "workflow-list"
	LinkOfPod      = "pod"
	LinkOfPodLogs  = "pod-logs"
	LinkOfChat     = "chat"
)

// linkScopes also has those for the objects of Argo Events, of which Wakeline has none.
var linkScopes = []string{
	LinkOfWorkflow, LinkOfList, LinkOfPod, LinkOfPodLogs, LinkOfChat, "event-source-logs", "sensor-logs",
}

// MetadataColumn shows a label or an annotation in the list of workflows.
type MetadataColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Key  string `json:"key"`
}

const columnOfLabel, columnOfAnnotation = "label", "annotation"

// Check names the first entry that cannot be shown.
func (a Additions) Check() error {
	for i, link := range a.Links {
		if link.Name == "" || link.URL == "" || !slices.Contains(linkScopes, link.Scope) {
			return fmt.Errorf("links[%d]: needs a name, a url, and a scope among %s", i, strings.Join(linkScopes, ", "))
		}
	}
	for i, column := range a.Columns {
		if column.Name == "" || column.Key == "" || (column.Type != columnOfLabel && column.Type != columnOfAnnotation) {
			return fmt.Errorf("columns[%d]: needs a name, a key, and the type label or annotation", i)
		}
	}
	return nil
}

// NeedManifests reports whether Cells reads a listing's.
func (a Additions) NeedManifests() bool {
	return slices.ContainsFunc(a.Columns, func(column MetadataColumn) bool { return column.Type == columnOfAnnotation })
}

// Cells gives a listing's value for each column.
func (a Additions) Cells(listing Listing) (cells []string) {
	for _, column := range a.Columns {
		if column.Type == columnOfLabel {
			cells = append(cells, listing.Labels[column.Key])
		} else {
			cells = append(cells, textAt(listing.Manifest, "metadata", "annotations", column.Key))
		}
	}
	return cells
}

// LinksIn gives those of some scopes, with their placeholders as they are.
func (a Additions) LinksIn(scopes ...string) []OutsideLink {
	return slices.DeleteFunc(slices.Clone(a.Links), func(link OutsideLink) bool { return !slices.Contains(scopes, link.Scope) })
}

// LinksOf gives a workflow's links or, with a node that has a pod, that pod's.
func (a Additions) LinksOf(w *history.Workflow, n *history.Node, now time.Time) []OutsideLink {
	links, own := a.LinksIn(LinkOfWorkflow), linkVariables(w, w.Stream.Name, w.StartedAt, w.FinishedAt, now)
	own["metadata.uid"], own["status.phase"] = w.Stream.UID, string(w.Phase)
	subject := own
	if n != nil {
		name := cmp.Or(n.Pod.Worker, n.Pod.Name)
		links, subject = a.LinksIn(LinkOfPod, LinkOfPodLogs), linkVariables(w, name, n.StartedAt, n.FinishedAt, now)
	}
	for i := range links {
		links[i].URL = placeholder.ReplaceAllStringFunc(links[i].URL, func(written string) string {
			name := written[len("${") : len(written)-len("}")]
			if field, ofWorkflow := strings.CutPrefix(name, "workflow."); ofWorkflow {
				return workflowField(w, own, field)
			}
			if value, known := subject[name]; known {
				return value
			}
			return "null" // As in Argo.
		})
	}
	return links
}

var placeholder = regexp.MustCompile(`\$\{[^}]*\}`)

func linkVariables(w *history.Workflow, name string, startedAt, finishedAt, now time.Time) map[string]string {
	variables := map[string]string{"metadata.namespace": w.Stream.Namespace, "metadata.name": name}
	for key, at := range map[string]time.Time{"status.startedAt": startedAt, "status.finishedAt": finishedAt} {
		if at.IsZero() {
			at = now
		} else {
			variables[key] = at.UTC().Format(time.RFC3339)
		}
		variables[key+"Epoch"] = strconv.FormatInt(at.UnixMilli(), 10)
	}
	return variables
}

// workflowField is empty for what the workflow does not have.
func workflowField(w *history.Workflow, variables map[string]string, field string) string {
	if value, known := variables[field]; known {
		return value
	}
	if key, isLabel := strings.CutPrefix(field, "metadata.labels."); isLabel {
		return w.Definition.Labels[key]
	}
	if key, isAnnotation := strings.CutPrefix(field, "metadata.annotations."); isAnnotation {
		return textAt(w.Definition.Shown(), "metadata", "annotations", key)
	}
	return textAt(w.Definition.Shown(), strings.Split(field, ".")...)
}

// textAt follows keys and indexes into a document. It is empty if they lead nowhere.
func textAt(document json.RawMessage, path ...string) string {
	for _, step := range path {
		var members map[string]json.RawMessage
		var elements []json.RawMessage
		index, notNumber := strconv.Atoi(step)
		switch {
		case json.Unmarshal(document, &members) == nil:
			document = members[step]
		case notNumber == nil && json.Unmarshal(document, &elements) == nil && index >= 0 && index < len(elements):
			document = elements[index]
		default:
			return ""
		}
	}
	var text string
	if err := json.Unmarshal(document, &text); err != nil {
		return string(document)
	}
	return text
}
