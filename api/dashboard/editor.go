package dashboard

import (
	"bytes"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/wakeline/wakeline/api/dashboard/pages"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// editor is the page where manifests are written, and the routes that its script calls.
type editor struct {
	site
	drafts *app.Drafts
}

// mount takes the routes that show errors as pages, and those that answer them as JSON.
func (e editor) mount(shown, answered *web.Routes) {
	shown.Get("/new", e.page(func(_ *web.Call, frame pages.Frame) (pages.Page, error) { return pages.NewDraft(frame), nil }))
	for _, kind := range spec.Kinds {
		shown.Get(pages.PatternOf(kind)+"/edit", e.page(e.edit(kind)))
	}
	answered.Post("/drafts/check", web.JSON(e.check))
	answered.Post("/drafts/save", web.JSON(e.save))
	schema := sync.OnceValue(spec.ManifestSchema)
	answered.Taking(web.None).Get("/schema.json", func(c *web.Call) error {
		c.WriteJSON(http.StatusOK, schema())
		return nil
	}).Describe(web.Doc{Summary: "The JSON Schema of manifests, for editors.", Answer: json.RawMessage{}})
}

func (e editor) edit(kind events.Kind) pageMaker {
	return func(c *web.Call, frame pages.Frame) (pages.Page, error) {
		source, err := e.drafts.Source(c.Context(), c.Caller, app.SourceRequest{
			Kind: kind, Ref: c.Ref(), Version: frame.Number("version"), Before: projections.AuditCursor(frame.Query.Get("after")),
		})
		if err != nil {
			return pages.Page{}, err
		}
		return pages.DraftOf(frame, pages.Source(source), app.DigestOf(source.Listing.Manifest))
	}
}

// draftBody is what editor.js sends.
type draftBody struct {
	Kind      events.Kind `json:"kind"`
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	UID       string      `json:"uid"`
	Base      string      `json:"base"`
	Text      string      `json:"text"`
}

func readDraft(c *web.Call) (app.Draft, error) {
	encoded, err := c.ReadBody(spec.MaxManifestBytes)
	if err != nil {
		return app.Draft{}, err
	}
	var body draftBody
	if err := json.Unmarshal(encoded, &body); err != nil {
		return app.Draft{}, app.Invalid("the body is not a draft: %v", err)
	}
	ref := app.Ref{Namespace: body.Namespace, Name: body.Name, UID: body.UID}
	return app.Draft{Kind: body.Kind, Ref: ref, Base: body.Base, Text: body.Text}, nil
}

type checkedDraft struct {
	Remarks []app.Remark `json:"remarks"`
	// Markup has the preview and the review.
	Markup string `json:"markup"`
}

func (e editor) check(c *web.Call) (checkedDraft, error) {
	draft, err := readDraft(c)
	if err != nil {
		return checkedDraft{}, err
	}
	checked, err := e.drafts.Check(c.Context(), c.Caller, draft)
	if err != nil {
		return checkedDraft{}, err
	}
	review := pages.Review{Stream: checked.Stream, Manifest: checked.Manifest, Replaces: checked.Replaces, Preview: checked.Preview}
	if now := app.DigestOf(checked.Replaces); checked.Replaces != nil && now != draft.Base {
		review.NewBase = now
	}
	var markup bytes.Buffer
	err = review.Render(&markup, e.frameOf(c))
	return checkedDraft{Remarks: append([]app.Remark{}, checked.Remarks...), Markup: markup.String()}, err
}

type savedDraft struct {
	Address string `json:"address"`
}

func (e editor) save(c *web.Call) (savedDraft, error) {
	draft, err := readDraft(c)
	if err != nil {
		return savedDraft{}, err
	}
	key := app.Key{Value: c.Header.Get(wire.KeyHeader), Request: []byte(draft.Text)}
	written, err := e.drafts.Save(c.Context(), c.Caller, draft, key)
	return savedDraft{pages.Address{Base: e.base}.Of(written.Listing.Stream)}, err
}
