package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// errReread says that a pass has changed what it went by.
var errReread = errors.New("the name keeps changing")

func thenReread(err error) error { return cmp.Or(err, errReread) }

// pass is one reconcile of a name.
type pass struct {
	*Bridge
	key
	caller *app.Caller
	// visited are the names that this pass, and those that it has begun or was begun by, have absorbed.
	visited map[key]bool

	definition string
	// Each of these three is zero if there is none. stream is the mirror's, or without one the live stream of the name.
	mirror app.Mirror
	stream projections.Listing
	object *object

	// given is the object's, once it has a mirror.
	given manifest
	// fault says why the object, or its edit, has not been taken in.
	fault error
	// refusal says why a command that was written to a workflow has not been done. It is nil if there was none.
	refusal *string

	// status is what has been read of statusOf's.
	status   *status
	statusOf *object
	detail   detail
	// triedRetry says that the object asked for one. hasStreamsParameters says that its draft has the workflow's.
	triedRetry, hasStreamsParameters bool
	// nodeBytes is the size of the nodes that it has encoded.
	nodeBytes int
}

// settle brings a name's stream and object into step. A panic fails this name alone.
func (b *Bridge) settle(ctx context.Context, k key) (_ outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	p, err := b.absorb(ctx, k, map[key]bool{})
	if err == nil {
		err = p.noteRefusal(ctx)
	}
	if err == nil {
		err = p.show(ctx)
	}
	if err != nil || p.object == nil {
		return outcome{}, err
	}
	return outcome{
		standing: standing{p.object.Metadata.ResourceVersion, p.definition, p.stream.Stream.UID, p.stream.Version},
		invalid:  p.fault != nil && !p.isWorkflow(), nodeBytes: p.nodeBytes,
	}, nil
}

// absorb does to the stream what has been done to the object. It writes nothing to the cluster.
func (b *Bridge) absorb(ctx context.Context, k key, visited map[key]bool) (p *pass, err error) {
	visited[k] = true
	const most = 5
	for range most {
		p = &pass{Bridge: b, key: k, caller: newCaller(), visited: visited}
		err = p.load(ctx)
		if err == nil {
			err = p.absorbObject(ctx)
		}
		if !errors.Is(err, errReread) {
			break
		}
	}
	return p, err
}

func (p *pass) isWorkflow() bool  { return p.kind == events.KindWorkflow }
func (p *pass) isMirrored() bool  { return p.mirror.Stream.UID != "" }
func (p *pass) hasStream() bool   { return p.stream.Version > 0 }
func (p *pass) objectUID() string { return string(p.object.Metadata.UID) }

func (p *pass) stored() manifest { return read(p.kind, new(projections.ObjectOf(p.stream))) }

// mark is the stream that the object says it stands for. A copy says the same.
func (p *pass) mark() string { return p.object.Metadata.Annotations[annotationStream] }

// wantsMirror leaves out the runs that were imported from Argo, whose own objects have their names.
func wantsMirror(stream projections.Listing) bool {
	return stream.Live && (stream.Stream.Kind != events.KindWorkflow || stream.Labels[projections.LabelImported] == "")
}

// load reads the object last: if the mirror names one that is then not found, it has been deleted.
func (p *pass) load(ctx context.Context) (err error) {
	p.mirror, err = p.app.Mirrors.Of(ctx, p.caller, p.identity(""))
	if err != nil {
		return err
	}
	p.definition, err = p.definitions.uid(ctx, p.kind, time.Time{})
	if err != nil {
		return err
	}
	p.stream, err = p.listingOf(ctx, p.mirror.Stream.UID, !p.isWorkflow())
	if !p.isMirrored() && !wantsMirror(p.stream) {
		p.stream = projections.Listing{}
	}
	if err != nil && !errors.Is(err, app.ErrNotFound) {
		return err
	}
	p.object, err = p.cluster.get(ctx, p.key)
	return err
}

func (p *pass) absorbObject(ctx context.Context) error {
	present := isPresent(p.object)
	switch {
	case !p.isMirrored() && present && p.object.Metadata.DeletionTimestamp == nil && p.cluster.isOurs(p.object):
		return p.pair(ctx)
	case !p.isMirrored():
		return nil
	case p.mirror.Object == "" && p.object == nil && p.stream.Live:
		return nil // It has yet to be made.
	case p.mirror.Object == "" && (p.object == nil || p.mark() != p.mirror.Stream.UID):
		return p.unpair(ctx)
	case p.mirror.Object != "" && (!present || p.objectUID() != p.mirror.Object):
		return p.absorbDeletion(ctx)
	case p.mirror.Object == "" || p.mirror.Definition != p.definition:
		return p.confirm(ctx)
	}
	p.given = read(p.kind, p.object)
	if p.isWorkflow() && p.mirror.Agreed.Parameters == "" {
		if err := p.adoptAgreed(ctx); err != nil {
			return err
		}
	}
	switch {
	case p.awaitsIntake():
		return p.takeIn(ctx)
	case !p.stream.Live:
		return nil
	case p.isWorkflow():
		return p.absorbCommands(ctx)
	}
	return p.absorbEdit(ctx)
}

// awaitsIntake tells an object whose stream has yet to be opened from one whose stream has been purged.
func (p *pass) awaitsIntake() bool {
	return !p.hasStream() && p.mirror.Stream.UID == p.objectUID() && p.mark() != p.objectUID()
}

// pair finds the stream of an object that has no mirror. A new object's stream has that object's UID, so the
// primary key lets it be taken in only once.
func (p *pass) pair(ctx context.Context) error {
	mirror := app.Mirror{Stream: p.identity(p.objectUID()), Object: p.objectUID()}
	// To a template or a cron that was stored before its object came, that object is an edit.
	if p.stream.Live && !p.isWorkflow() {
		mirror.Stream, mirror.Agreed = p.stream.Stream, p.stored().says
	} else if p.isWorkflow() {
		mirror.Agreed = read(p.kind, p.object).says
		if shown := p.shown(); shown.Phase != "" || shown.isReopened() {
			marked, err := p.listingOf(ctx, streamOf(&p.object.Metadata), false)
			if err != nil && !errors.Is(err, app.ErrNotFound) {
				return err
			}
			isItsOwn := keyOf(marked.Stream) == p.key
			switch {
			case isItsOwn && (marked.Live || !shown.isReopened()):
				mirror.Stream = marked.Stream
			case isItsOwn || shown.Phase != "": // It has run, here or elsewhere.
				return nil
			}
		}
	}
	mirror.Definition = p.definition
	return thenReread(p.save(ctx, mirror))
}

// confirm records the object of a mirror whose maker did not get to, and the definition that it is served under.
func (p *pass) confirm(ctx context.Context) (err error) {
	mirror := p.mirror
	mirror.Object = p.objectUID()
	mirror.Definition, err = p.definitions.uid(ctx, p.kind, time.Now())
	if err != nil {
		return err
	}
	return thenReread(p.save(ctx, mirror))
}

func (p *pass) unpair(ctx context.Context) error {
	return thenReread(p.app.Mirrors.Drop(ctx, p.caller, p.mirror))
}

// absorbDeletion removes the stream too, unless the object has gone with its definition or its whole cluster.
func (p *pass) absorbDeletion(ctx context.Context) error {
	if p.stream.Live {
		definition, err := p.definitions.uid(ctx, p.kind, time.Now())
		if err == nil && definition == p.mirror.Definition {
			err = p.removeStream(ctx)
		}
		if err != nil {
			return err
		}
	}
	return p.unpair(ctx)
}

// removeStream takes a template or a binding only at the version that it has read, so that it loses no edit.
func (p *pass) removeStream(ctx context.Context) error {
	request := app.DeleteRequest{Kind: p.kind, Ref: p.ref()}
	if !p.isWorkflow() && p.kind != events.KindCron && p.kind != events.KindNotifier {
		request.Preconditions.ResourceVersion = strconv.Itoa(p.stream.Version)
	}
	if err := p.app.Objects.Delete(ctx, p.caller, request); !errors.Is(err, app.ErrNotFound) {
		return err
	}
	return nil
}

func (p *pass) identity(uid string) events.Stream {
	return events.Stream{UID: uid, Kind: p.kind, Namespace: p.namespace, Name: p.name}
}

// ref names the pass's stream, and no later one of its name.
func (p *pass) ref() app.Ref {
	return app.Ref{Namespace: p.namespace, Name: p.name, UID: p.stream.Stream.UID}
}

// listingOf goes by the name if the UID is empty.
func (p *pass) listingOf(ctx context.Context, uid string, withManifest bool) (projections.Listing, error) {
	return p.app.Mirrors.Listing(ctx, p.caller, app.ListingRequest{Stream: p.identity(uid), WithManifest: withManifest})
}

func (p *pass) save(ctx context.Context, mirror app.Mirror) (err error) {
	if mirror == p.mirror {
		return nil
	}
	mirror.Revision, err = p.app.Mirrors.Save(ctx, p.caller, mirror)
	if err == nil {
		p.mirror = mirror
	}
	return err
}

// complete saves a mirror whose second half has just been made. Another pass may have seen the first half go meanwhile,
// and dropped it; it is then put back, so that the next pass removes the second half too.
func (p *pass) complete(ctx context.Context) (err error) {
	p.mirror.Revision, err = p.app.Mirrors.Save(ctx, p.caller, p.mirror)
	if errors.Is(err, app.ErrConflict) {
		p.mirror.Revision = 0
		_, _ = p.app.Mirrors.Save(ctx, p.caller, p.mirror) // It conflicts again if the mirror is still there.
	}
	return err
}

func (p *pass) agree(ctx context.Context, agreed app.Agreed) error {
	mirror := p.mirror
	mirror.Agreed = agreed
	return p.save(ctx, mirror)
}
