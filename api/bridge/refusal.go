package bridge

import (
	"context"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

// noteRefusal records why the object has not been taken in, or that this is over. It comes before the object is
// written, so that whoever sees the condition there finds the history's entry too.
func (p *pass) noteRefusal(ctx context.Context) error {
	switch {
	case p.fault != nil:
		refused := events.ObjectRefused{
			Kind: p.kind, Name: p.name, Object: p.objectUID(), Reason: shortened(p.fault.Error()), InForce: p.stream.Stream.UID,
		}
		return p.app.Mirrors.Refuse(ctx, p.caller, app.RefusalRequest{Namespace: p.namespace, Refused: refused})
	case p.isMirrored() && p.object != nil && p.awaitsIntake():
		return nil // It stays refused.
	case p.isWorkflow() && p.hasStream() && (p.object == nil || p.mark() == p.stream.Stream.UID):
		return nil // Most passes are of such a workflow, which has no refusal to end.
	}
	return p.app.Mirrors.EndRefusal(ctx, p.caller, p.identity(""))
}
