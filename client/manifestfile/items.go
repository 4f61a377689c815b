package manifestfile

import (
	"fmt"
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Item is one object of a file.
type Item struct {
	spec.Document
	Place string
	Kind  events.Kind
	// IsRun is set for a Workflow that was exported from Argo.
	IsRun bool
	// Index is that of its document in the file, or -1 for an element of a list.
	Index int
}

// outline is what tells the kinds of document apart.
type outline struct {
	APIVersion string `json:"apiVersion"`
	Metadata   struct {
		UID       string `json:"uid"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Items []spec.Document `json:"items"`
}

// Items opens the lists that kubectl and the argo CLI print.
func Items(path string, content []byte) (items []Item, err error) {
	documents, err := spec.ReadDocuments(content)
	for i, document := range documents {
		var list outline
		_ = document.Decode(&list) // All other fields are faults to it.
		if list.Items == nil {
			_ = document.Decode(&list.Items) // It may be no list at all.
		}
		if list.Items == nil || (document.Kind() != "" && !strings.HasSuffix(document.Kind(), "List")) {
			item := itemOf(document, placeOf(path, i, len(documents)))
			item.Index = i
			items = append(items, item)
			continue
		}
		for j, element := range list.Items {
			if !element.IsZero() {
				place := fmt.Sprintf("%s, item %d", placeOf(path, i, len(documents)), j+1)
				items = append(items, itemOf(element, place))
			}
		}
	}
	return items, err
}

func itemOf(document spec.Document, place string) Item {
	var own outline
	var fields struct {
		Spec   map[string]spec.Document `json:"spec"`
		Status map[string]spec.Document `json:"status"`
	}
	_, _ = document.Decode(&own), document.Decode(&fields) // All other fields are faults to these.
	item := Item{Document: document, Place: place, Kind: events.Kind(document.Kind()), Index: -1}
	exported := own.Metadata.UID != ""
	// Argo's API leaves the kind out.
	switch group, _, _ := strings.Cut(own.APIVersion, "/"); {
	case strings.Contains(group, ".") && group != "argoproj.io" && strings.Contains(string(item.Kind), "Workflow"):
		item.Kind += events.Kind("." + group)
	case strings.Contains(group, ".") && group != "argoproj.io" && group != "wakeline.io" && item.Kind == events.KindNotifier:
		item.Kind += events.Kind("." + group)
	case item.Kind != "" || !exported:
	case !fields.Spec["workflowSpec"].IsZero():
		item.Kind = events.KindCron
	case !fields.Spec["event"].IsZero():
		item.Kind = events.KindBinding
	case fields.Status != nil:
		item.Kind = events.KindWorkflow
	case !fields.Spec["templates"].IsZero() && own.Metadata.Namespace == "":
		item.Kind = events.KindClusterTemplate
	case !fields.Spec["templates"].IsZero():
		item.Kind = events.KindTemplate
	}
	item.IsRun = exported && item.Kind == events.KindWorkflow
	return item
}
