package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Drafts checks and saves manifests that a person is writing.
type Drafts struct {
	guard       guard
	store       Store
	engine      *controller.Controller
	finder      finder
	redactor    redactor
	manifests   *Manifests
	submissions *Submissions
}

// Draft is the text of one manifest. With a Base it replaces the object of Kind and Ref, and otherwise it makes one.
type Draft struct {
	Kind events.Kind
	Ref
	// Base is the digest of the stored manifest that it was begun from.
	Base, Text string
}

// DigestOf is a Draft's Base. Unlike a version, it does not change with a cron's ticks.
func DigestOf(manifest json.RawMessage) string {
	sum := sha256.Sum256(manifest)
	return hex.EncodeToString(sum[:12])
}

// Remark is a refusal or a warning, at a line of a draft.
type Remark struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
}

// Checked is what saving a draft would do.
type Checked struct {
	Remarks []Remark
	// Stream and Manifest are what would be stored. They are zero if the draft is refused, as is Preview.
	Stream   events.Stream
	Manifest json.RawMessage
	Preview  *projections.Part
	// Replaces is the manifest that is stored now.
	Replaces json.RawMessage
}

// read gives the draft as a request, with its document.
func (d Draft) read() (request WriteRequest, document spec.Document, _ error) {
	documents, err := spec.ReadDocuments([]byte(d.Text))
	if err != nil {
		return request, document, Invalid("%v", err)
	}
	if len(documents) != 1 {
		return request, document, Invalid("the text must hold one manifest, and holds %d", len(documents))
	}
	document, kind := documents[0], events.Kind(documents[0].Kind())
	if d.Base != "" && kind != d.Kind {
		return request, document, spec.Faults{{Path: "kind", Message: fmt.Sprintf("must stay %s", d.Kind)}}
	}
	manifest, isKnown := spec.ReadManifest(kind, document)
	if !isKnown {
		return request, document, spec.Faults{{Path: "kind", Message: fmt.Sprintf("must be one of %v", spec.Kinds)}}
	}
	request = WriteRequest{Ref: Ref{Namespace: d.Namespace, Name: d.Name}, Manifest: manifest}
	if d.Base == "" {
		request.Ref = Ref{Namespace: cmp.Or(manifest.Header.Metadata.Namespace, d.Namespace)}
	}
	if kind == events.KindClusterTemplate {
		request.Namespace = ""
	} else if request.Namespace == "" {
		return request, document, spec.Faults{{Path: "metadata.namespace", Message: "is required"}}
	}
	return request, document, nil
}

// Check stores nothing. What is wrong with the draft, a lack of rights included, is among its remarks.
func (d *Drafts) Check(ctx context.Context, caller *Caller, draft Draft) (checked Checked, _ error) {
	var warnings spec.Faults
	caller.Warn = func(found spec.Faults) { warnings = found }
	request, document, err := draft.read()
	if err == nil {
		err = d.rehearse(ctx, caller, draft, request, &checked)
	}
	faults, isFaults := errors.AsType[spec.Faults](err)
	if public, isPublic := errors.AsType[*Error](err); !isFaults && isPublic && public.Code != CodeUnavailable {
		faults = spec.Faults{{Message: public.Message}}
	} else if err != nil && !isFaults {
		return checked, err
	}
	for _, fault := range slices.Concat(faults, warnings) {
		remark := Remark{Message: fault.String(), Warning: fault.Warning}
		if document.IsZero() {
			_, _ = fmt.Sscanf(fault.Message, "yaml: line %d:", &remark.Line) // It names no line for the first.
		} else {
			remark.Line = document.Line(fault.Path)
		}
		checked.Remarks = append(checked.Remarks, remark)
	}
	return checked, nil
}

func (d *Drafts) rehearse(ctx context.Context, caller *Caller, draft Draft, request WriteRequest, checked *Checked) error {
	kind := request.Manifest.Kind
	request.DryRun = true
	rehearse := d.manifests.create
	if draft.Base == "" {
		if err := d.guard.require(ctx, caller, May("create", kind), request.Ref); err != nil {
			return err
		}
	} else {
		stored, err := d.stored(ctx, caller, draft)
		if err != nil {
			return err
		}
		checked.Replaces = stored.Manifest
		if kind == events.KindNotifier {
			rehearse = d.manifests.update // Only that takes the credentials that are shown as hidden.
		}
	}
	written, err := d.manifests.write(ctx, caller, request, rehearse)
	if err != nil {
		return err
	}
	checked.Stream, checked.Manifest = written.Listing.Stream, written.Listing.Manifest
	if request.Manifest.Runs == nil {
		return nil
	}
	program, err := d.engine.Catalog.Program(ctx, request.Manifest)
	if err == nil {
		checked.Preview = projections.PreviewOf(program)
	}
	return err
}

func (d *Drafts) stored(ctx context.Context, caller *Caller, draft Draft) (projections.Listing, error) {
	for _, verb := range []string{"update", "get"} {
		if err := d.guard.requireOn(ctx, caller, verb, draft.Kind, draft.Ref); err != nil {
			return projections.Listing{}, err
		}
	}
	return d.finder.findLive(ctx, draft.Kind, draft.Ref, true)
}

// ErrSavedByAnother refuses a draft whose Base is not what is stored.
var ErrSavedByAnother = Errorf(CodeAborted, "somebody else has saved a change since; review again to see what saving would undo")

// Save submits a workflow, and stores any other kind. The key makes a repeated submission harmless.
func (d *Drafts) Save(ctx context.Context, caller *Caller, draft Draft, key Key) (Written, error) {
	request, _, err := draft.read()
	switch {
	case err != nil:
		return Written{}, err
	case draft.Base == "" && request.Manifest.Kind == events.KindWorkflow:
		return d.submissions.Submit(ctx, caller, SubmitRequest{WriteRequest: request, Key: key})
	case draft.Base == "":
		return d.manifests.Create(ctx, caller, request)
	}
	stored, err := d.stored(ctx, caller, draft)
	if err != nil {
		return Written{}, err
	}
	if DigestOf(stored.Manifest) != draft.Base {
		return Written{}, ErrSavedByAnother
	}
	request.Manifest.Header.Metadata.ResourceVersion = strconv.Itoa(stored.Version)
	return d.manifests.Update(ctx, caller, request)
}
