package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// errReread says that a pass has changed what it went by.
var errReread = errors.New("the name keeps changing")

// pass is one look at a name.
type pass struct {
	*Bridge
	key
	// visited are the names that this pass, and those that it has begun or was begun by, have absorbed.
	visited map[key]bool

	definition string
	// Each of these three is zero if there is none. stream is the mirror's, or without one the live stream of the name.
	mirror controller.Mirror
	stream projections.Listing
	object *object

	// given is the object's, once it has a mirror.
	given manifest
	// fault says why the object, or its edit, has not been taken in.
	fault error
	// refusal says why a command that was written to a workflow has not been done. It is nil if there was none.
	refusal *string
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
		err = p.show(ctx)
	}
	if err != nil || p.object == nil {
		return outcome{}, err
	}
	return outcome{
		standing: standing{p.object.Metadata.ResourceVersion, p.definition, p.stream.Stream.UID, p.stream.Version},
		invalid:  p.fault != nil && !p.isWorkflow(),
	}, nil
}

// absorb does to the stream what has been done to the object. It writes nothing to the cluster.
func (b *Bridge) absorb(ctx context.Context, k key, visited map[key]bool) (p *pass, err error) {
	visited[k] = true
	const most = 5
	for range most {
		p = &pass{Bridge: b, key: k, visited: visited}
		if err = p.load(ctx); err == nil {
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
	if p.mirror, err = p.store.Mirror(ctx, p.kind, p.namespace, p.name); err != nil {
		return err
	}
	if p.definition, err = p.definitions.uid(ctx, p.kind, time.Time{}); err != nil {
		return err
	}
	if p.isMirrored() {
		p.stream, err = p.store.Get(ctx, p.mirror.Stream.UID, !p.isWorkflow())
	} else if p.stream, err = p.store.Find(ctx, p.kind, p.namespace, p.name, !p.isWorkflow()); !wantsMirror(p.stream) {
		p.stream = projections.Listing{}
	}
	if err != nil && !errors.Is(err, controller.ErrNotFound) {
		return err
	}
	p.object, err = p.cluster.get(ctx, p.key)
	return err
}

func (p *pass) absorbObject(ctx context.Context) error {
	present := p.object != nil && p.object.Metadata.DeletionTimestamp == nil
	switch {
	case !p.isMirrored() && present && p.cluster.isOurs(p.object):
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
	mirror := controller.Mirror{Stream: events.Stream{UID: p.objectUID(), Kind: p.kind, Namespace: p.namespace, Name: p.name}, Object: p.objectUID()}
	// To a template or a cron that was stored before its object came, that object is an edit.
	if p.stream.Live && !p.isWorkflow() {
		mirror.Stream, mirror.Agreed = p.stream.Stream, p.stored().says
	} else if p.isWorkflow() {
		mirror.Agreed = read(p.kind, p.object).says
		if p.shown().Phase != "" { // It has run, here or elsewhere.
			marked, err := p.store.Get(ctx, streamOf(&p.object.Metadata), false)
			if err != nil && !errors.Is(err, controller.ErrNotFound) {
				return err
			} else if keyOf(marked.Stream) != p.key {
				return nil
			}
			mirror.Stream = marked.Stream
		}
	}
	mirror.Definition = p.definition
	return cmp.Or(p.save(ctx, mirror), errReread)
}

// confirm records the object of a mirror whose maker did not get to, and the definition that it is served under.
func (p *pass) confirm(ctx context.Context) (err error) {
	mirror := p.mirror
	mirror.Object = p.objectUID()
	if mirror.Definition, err = p.definitions.uid(ctx, p.kind, time.Now()); err != nil {
		return err
	}
	return cmp.Or(p.save(ctx, mirror), errReread)
}

func (p *pass) unpair(ctx context.Context) error {
	return cmp.Or(p.store.DropMirror(ctx, p.mirror), errReread)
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

func (p *pass) removeStream(ctx context.Context) (err error) {
	switch p.kind {
	case events.KindWorkflow:
		_, err = p.engine.Workflows.Command(ctx, p.stream.Stream, workflow.Delete{Actor: Actor})
	case events.KindCron:
		_, err = p.engine.Crons.Command(ctx, p.stream.Stream, Actor, cron.Delete)
	default:
		err = p.engine.Templates.DeleteListed(ctx, Actor, p.stream)
	}
	return err
}

func (p *pass) save(ctx context.Context, mirror controller.Mirror) (err error) {
	if mirror == p.mirror {
		return nil
	}
	if mirror.Revision, err = p.store.SaveMirror(ctx, mirror); err == nil {
		p.mirror = mirror
	}
	return err
}

// complete saves a mirror whose second half has just been made. Another pass may have seen the first half go meanwhile,
// and dropped it; it is then put back, so that the next pass removes the second half too.
func (p *pass) complete(ctx context.Context) (err error) {
	if p.mirror.Revision, err = p.store.SaveMirror(ctx, p.mirror); errors.Is(err, controller.ErrConflict) {
		p.mirror.Revision = 0
		_, _ = p.store.SaveMirror(ctx, p.mirror) // It conflicts again if the mirror is still there.
	}
	return err
}

func (p *pass) agree(ctx context.Context, agreed controller.Agreed) error {
	mirror := p.mirror
	mirror.Agreed = agreed
	return p.save(ctx, mirror)
}
