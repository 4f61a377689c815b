package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// templateGrace is how long a new workflow waits for a template, which the same `kubectl apply` may bring after it.
const templateGrace = 5 * time.Second

var errEarly = errors.New("an object that it refers to may be about to come")

// takeIn opens the stream of a new object.
func (p *pass) takeIn(ctx context.Context) error {
	if p.staysRefused() {
		return nil
	}
	if err := p.agree(ctx, p.given.says); err != nil {
		return err
	}
	complete, err := p.absorbReferences(ctx)
	if err != nil {
		return err
	} else if !complete && p.isWorkflow() && time.Since(p.object.Metadata.CreationTimestamp.Time) < templateGrace {
		return errEarly
	}
	err = p.write(ctx)
	if p.hasStream() {
		return p.complete(ctx)
	} else if err != nil && !errors.Is(err, app.ErrExists) {
		return err
	}
	// Another pass may have got there first.
	if _, getErr := p.listingOf(ctx, p.mirror.Stream.UID, false); !errors.Is(getErr, app.ErrNotFound) {
		return cmp.Or(getErr, errReread)
	} else if p.fault == nil && !p.isWorkflow() {
		return p.unpair(ctx) // It is then paired with the stream that has its name.
	}
	p.fault = cmp.Or(p.fault, fmt.Errorf("metadata.name: another workflow is named %q", p.name))
	return nil
}

// staysRefused reports a workflow that has been told that it has failed. Only an edit or a retry gives it another try.
func (p *pass) staysRefused() bool {
	agreed, says := p.mirror.Agreed, p.given.says
	sameDeadline := says.Deadline == agreed.Deadline || says.Deadline == "0" // That one is a terminate.
	return p.isWorkflow() && agreed.Refused && p.shown().Phase.Finished() &&
		says.Content == agreed.Content && says.Parameters == agreed.Parameters && sameDeadline
}

// absorbReferences sees to it that what follows a template's edit in Kubernetes also follows it here. It reports
// whether all of the object's templates exist.
func (p *pass) absorbReferences(ctx context.Context) (bool, error) {
	if p.given.runs == nil {
		return true, nil
	}
	absorb := func(origin events.Origin) error {
		k := key{kind: origin.Kind, name: origin.Name}
		if origin.Kind == events.KindTemplate {
			k.namespace = p.namespace
		}
		isName := len(validation.IsDNS1123Subdomain(k.name)) == 0 && (k.namespace == "") == (k.kind == events.KindClusterTemplate)
		if !isName || !p.covers(k) || p.visited[k] {
			return nil
		}
		if _, err := p.absorb(ctx, k, p.visited); !errors.Is(err, errUndefined) {
			return err
		}
		return nil
	}
	request := app.ReferencesRequest{Namespace: p.namespace, Runs: p.given.runs, Before: absorb}
	return p.app.Mirrors.EachReference(ctx, p.caller, request)
}

// absorbEdit gives a cron, a template or a binding the version that its object has, if that is the one that has changed.
func (p *pass) absorbEdit(ctx context.Context) error {
	agreed, says, stored := p.mirror.Agreed, p.given.says, p.stored().says
	toggled := says.Suspend != agreed.Suspend
	if says.Content != agreed.Content && says.Content != stored.Content {
		if edited, isCron := p.given.value.(*spec.CronWorkflow); isCron && !toggled {
			edited.Spec.Suspend = stored.Suspend
		}
		if _, err := p.absorbReferences(ctx); err != nil {
			return err
		}
		if err := p.write(ctx); err != nil {
			return err
		}
	}
	// A cron can be suspended even while it is invalid.
	if toggled {
		command := p.app.Crons.Resume
		if says.Suspend {
			command = p.app.Crons.Suspend
		}
		switch written, err := command(ctx, p.caller, p.ref()); {
		case isInvalid(err):
			p.fault, says.Suspend = cmp.Or(p.fault, err), agreed.Suspend
		case err != nil:
			return err
		default:
			p.stream = written.Listing
		}
	}
	if p.fault != nil {
		says.Content = agreed.Content
	}
	return p.agree(ctx, says)
}

// write stores the object's manifest, or sets fault.
func (p *pass) write(ctx context.Context) error {
	written, err := p.createOrUpdate(ctx)
	if _, isRefusal := errors.AsType[*app.Refusal](err); isRefusal || isInvalid(err) {
		p.fault = err
		return nil
	}
	if err == nil {
		p.stream = written.Listing
	}
	return err
}

func (p *pass) createOrUpdate(ctx context.Context) (app.Written, error) {
	request := app.WriteRequest{
		Ref: app.Ref{Namespace: p.namespace, Name: p.name, UID: p.mirror.Stream.UID}, Manifest: p.given.of(p.kind),
	}
	switch {
	case p.isWorkflow():
		return p.app.Submissions.Submit(ctx, p.caller, app.SubmitRequest{WriteRequest: request, Reuses: p.memoizedFrom()})
	case !p.hasStream():
		return p.app.Manifests.Create(ctx, p.caller, request)
	}
	request.Manifest.Header.Metadata.ResourceVersion = strconv.Itoa(p.stream.Version)
	return p.app.Manifests.Update(ctx, p.caller, request)
}

// memoizedFrom names the workflow that `argo resubmit --memoized` has made the object from, or is zero.
func (p *pass) memoizedFrom() app.Ref {
	from := p.object.Metadata.Labels[spec.LabelResubmittedFrom]
	if from == "" || p.mark() == "" || !p.shown().isReopened() || len(p.shown().Nodes)+len(p.shown().CompressedNodes) == 0 {
		return app.Ref{}
	}
	return app.Ref{Namespace: p.namespace, Name: from, UID: p.mark()}
}
