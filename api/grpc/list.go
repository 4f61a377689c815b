package grpc

import (
	"encoding/json"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// mostListBytes is as much as Argo's clients take. A message starts with its length, so a list is held whole.
const mostListBytes = 100 << 20

// listRequest is that of every list and watch.
type listRequest struct {
	Namespace      string             `json:"namespace"`
	ListOptions    metav1.ListOptions `json:"listOptions"`
	Fields         string             `json:"fields"`
	NameFilter     string             `json:"nameFilter"`
	NamePattern    string             `json:"namePattern"`
	NamePrefix     string             `json:"namePrefix"`
	CreatedAfter   string             `json:"createdAfter"`
	FinishedBefore string             `json:"finishedBefore"`
}

// parser reads fields that are text. err is the first that could not be read.
type parser struct{ err error }

func parsed[T any](p *parser, field, text string, parse func(string) (T, error)) (none T) {
	if text == "" {
		return none
	}
	value, err := parse(text)
	if err != nil && p.err == nil {
		p.err = app.Invalid("%s: %v", field, err)
	}
	return value
}

// count checks a number that may be left out.
func (p *parser) count(field string, number *int64) {
	if number != nil && (*number < 0 || *number > math.MaxInt32) && p.err == nil {
		p.err = app.Invalid("%s: must be from 0 to %d", field, math.MaxInt32)
	}
}

func parseTime(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) }

func parseLabels(text string) (labels.Requirements, error) { return labels.ParseToRequirements(text) }

func (r listRequest) selection(kind events.Kind) (app.Selection, error) {
	p, options := &parser{}, r.ListOptions
	p.count("listOptions.limit", &options.Limit)
	selected := app.Selection{
		Query: projections.Query{
			Kind: kind, Namespace: r.Namespace, NameContains: r.NamePattern, Limit: int(options.Limit),
			CreatedAfter:   parsed(p, "createdAfter", r.CreatedAfter, parseTime),
			FinishedBefore: parsed(p, "finishedBefore", r.FinishedBefore, parseTime),
			After:          parsed(p, "listOptions.continue", options.Continue, app.ParseCursor),
			Labels:         parsed(p, "listOptions.labelSelector", options.LabelSelector, parseLabels),
		},
		FieldSelector: options.FieldSelector, NameFilter: r.NameFilter, Fields: app.ParseFields(r.Fields),
	}
	return selected, p.err
}

// gathered is a list's items so far.
type gathered struct {
	*call
	message pieces
	size    int
	memory  app.Gathering
}

const howToShorten = "set listOptions.limit, as `argo list --chunk-size` does, or select fewer fields"

func (g *gathered) add(item json.RawMessage) error {
	items := g.answer.Field("items")
	encoded := g.encode(items.Message, item).Bytes
	g.message = append(g.message, transcode.AppendStart(nil, items.Number, len(encoded)), encoded)
	g.size += len(encoded)
	if g.size > mostListBytes {
		return app.Errorf(app.CodeExhausted, "the list is over %d MiB: %s", mostListBytes>>20, howToShorten)
	}
	if err := g.memory.Grow(g.size); err != nil {
		return app.Errorf(app.CodeExhausted, "%v, or %s", err, howToShorten)
	}
	return nil
}

// list serves a method that answers with a page of objects.
func list(kind events.Kind, read func(*call, listRequest, app.ListRequest) (metav1.ListMeta, error)) handler {
	return typed(func(c *call, request listRequest) error {
		selected, err := request.selection(kind)
		if err != nil {
			return err
		}
		page := &gathered{call: c, memory: c.bodies.Gather()}
		defer page.memory.Release()
		metadata, err := read(c, request, app.ListRequest{Selection: selected, Each: page.add})
		if err != nil {
			return err
		}
		withoutItems, _ := json.Marshal(wire.List[wire.Nothing]{Metadata: metadata}) // Strings and numbers always encode.
		return c.reply(append(page.message, c.encode(c.answer, withoutItems).Bytes))
	})
}
