package rest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func readSelection(c *web.Call, kind events.Kind, namespace string) (app.Selection, error) {
	q := c.Query()
	selected := app.Selection{
		Query: projections.Query{
			Kind: kind, Namespace: namespace, NameContains: q.Get("namePattern"), Limit: q.Count("listOptions.limit"),
			CreatedAfter: q.Time("createdAfter"), FinishedBefore: q.Time("finishedBefore"),
			After:  web.Parsed(q, "listOptions.continue", app.ParseCursor),
			Labels: q.Labels("listOptions.labelSelector"),
		},
		FieldSelector: q.Get("listOptions.fieldSelector"), NameFilter: q.Get("nameFilter"),
		Fields: app.ParseFields(q.Get("fields")),
	}
	return selected, q.Err
}

// writeList writes items as they come, so that a list without a limit needs no more memory than a page.
func writeList(c *web.Call, kind events.Kind, namespace string, list func(app.ListRequest) (metav1.ListMeta, error)) error {
	selected, err := readSelection(c, kind, namespace)
	if err != nil {
		return err
	}
	written := 0
	metadata, err := list(app.ListRequest{Selection: selected, Each: func(item json.RawMessage) error {
		separator := ","
		if written == 0 {
			c.W.Header().Set("Content-Type", "application/json")
			separator = `{"items":[`
		}
		written++
		c.WriteWithin(len(item))
		_, _ = io.WriteString(c.W, separator) // The item's own write reports a caller that has gone.
		_, err := c.W.Write(item)
		return err
	}})
	switch {
	case written > 0:
		abortUnless(err == nil)
		c.WriteWithin(0)
		encoded, _ := json.Marshal(metadata) // Strings and numbers always encode.
		_, _ = fmt.Fprintf(c.W, `],"metadata":%s}`+"\n", encoded)
	case err == nil:
		c.WriteJSON(http.StatusOK, wire.List[wire.Nothing]{Metadata: metadata, Items: []wire.Nothing{}})
	}
	return err
}
