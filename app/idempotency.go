package app

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const longestKey = 255

// Key makes a submission one that can be repeated. The zero value is no key.
type Key struct {
	Value string
	// Request is all that was asked, in any form that is the same when the request is. A key serves only one request.
	Request []byte
}

// keySpace must never change, or keys that were used before an upgrade would be forgotten.
var keySpace = uuid.MustParse("7c0b5f0e-3d5a-4b6e-9a57-1f6d2c8e4b90")

// uidFor is the same for the same parts.
func uidFor(parts ...string) string {
	const customVersion = 8
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = strconv.Quote(part)
	}
	return uuid.NewHash(sha256.New(), keySpace, []byte(strings.Join(quoted, " ")), customVersion).String()
}

// request lets the key decide the workflow's UID, so the primary key settles every race. part tells apart the
// workflows of one request.
func (k Key) request(actor, namespace, part string) (controller.Request, error) {
	request := controller.Request{Actor: actor}
	if k.Value == "" {
		return request, nil
	}
	if len(k.Value) > longestKey {
		return request, Invalid("Idempotency-Key: is over %d bytes", longestKey)
	}
	sum := sha256.Sum256(k.Request)
	request.Fingerprint, request.UID = hex.EncodeToString(sum[:]), uidFor(namespace, actor, part, k.Value)
	return request, nil
}

// submission makes one workflow.
type submission func(context.Context, controller.Request) (projections.Listing, error)

// starter makes workflows, each once. It checks no right.
type starter struct {
	store    Store
	engine   *controller.Controller
	renderer renderer
}

// start answers a request that makes one workflow.
func (s starter) start(ctx context.Context, actor, namespace string, key Key, submit submission) (Written, error) {
	listing, err := s.once(ctx, actor, namespace, "", key, submit)
	if err != nil {
		return Written{}, about(events.KindWorkflow, listing.Stream.Name, err)
	}
	return s.renderer.run(ctx, listing)
}

// once makes a workflow, or gives the one that an earlier request with the same key has made. Each has time of its own.
func (s starter) once(
	ctx context.Context, actor, namespace, part string, key Key, submit submission,
) (projections.Listing, error) {
	ctx, cancel := writing(ctx)
	defer cancel()
	request, err := key.request(actor, namespace, part)
	if err != nil {
		return projections.Listing{}, err
	}
	if request.UID == "" {
		return submit(ctx, request)
	}
	made, _, err := s.findOrSubmit(ctx, request, submit)
	return made, err
}

// oncePerSignature makes a binding's workflow for a signed body, or names the one that it has made before. Nothing else
// in the request counts, since whoever repeats it can change all the rest.
func (s starter) oncePerSignature(
	ctx context.Context, caller *Caller, to events.Stream, submit submission,
) (name string, repeated bool, err error) {
	ctx, cancel := writing(ctx)
	defer cancel()
	request := controller.Request{Actor: caller.Name, UID: uidFor(to.Namespace, to.Name, string(caller.Signature))}
	purged := false
	unlessPurged := func(ctx context.Context, request controller.Request) (projections.Listing, error) {
		name, err := s.store.PurgedName(ctx, request.UID)
		if errors.Is(err, ErrNotFound) {
			return submit(ctx, request)
		}
		purged = true
		return projections.Listing{Stream: events.Stream{Name: name}}, err
	}
	made, found, err := s.findOrSubmit(ctx, request, unlessPurged)
	return made.Stream.Name, found || purged, err
}

// findOrSubmit gives the workflow of the request's UID, and says if it was there already.
func (s starter) findOrSubmit(
	ctx context.Context, request controller.Request, submit submission,
) (made projections.Listing, found bool, err error) {
	// It looks first, since what the request names may have changed or gone since it was accepted.
	if first, err := s.madeBy(ctx, request); !errors.Is(err, ErrNotFound) {
		return first, true, err
	}
	made, failure := submit(ctx, request)
	if failure != nil {
		if first, err := s.madeBy(ctx, request); !errors.Is(err, ErrNotFound) {
			return first, true, err
		}
	}
	return made, false, failure
}

// madeBy gives ErrNotFound if the request's key is unused.
func (s starter) madeBy(ctx context.Context, request controller.Request) (projections.Listing, error) {
	listing, err := s.store.Get(ctx, request.UID, true)
	if err != nil {
		return listing, err
	}
	first, err := s.store.Events(ctx, request.UID, 0, 1)
	if err != nil {
		return listing, err
	}
	if len(first) == 0 {
		return listing, ErrNotFound
	}
	if submitted, _ := first[0].Event.(events.WorkflowSubmitted); submitted.Fingerprint != request.Fingerprint {
		return projections.Listing{},
			Invalid("Idempotency-Key: was used for another request, which made the workflow %q", listing.Stream.Name)
	}
	return listing, nil
}

func (s starter) submit(ctx context.Context, request controller.Request, manifest *spec.Workflow) (projections.Listing, error) {
	listing, err := s.engine.Submissions.Submit(ctx, request, manifest)
	return listing, about(events.KindWorkflow, manifest.Metadata.Name, err)
}

// copy starts a new workflow from the manifest of another.
func (s starter) copy(
	ctx context.Context, caller *Caller, of events.Stream, key Key, options controller.ResubmitOptions,
) (Written, error) {
	ctx, cancel := caller.acting(ctx, nil)
	defer cancel()
	resubmit := func(ctx context.Context, request controller.Request) (projections.Listing, error) {
		listing, err := s.engine.Submissions.Resubmit(ctx, request, of, options)
		return listing, about(events.KindWorkflow, of.Name, err)
	}
	return s.start(ctx, caller.Name, of.Namespace, key, resubmit)
}
