package controller

import (
	"context"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Mirror ties a stream to the Kubernetes object of its name.
type Mirror struct {
	Stream events.Stream
	// Object is the object's UID, and empty while that is being made. Definition is the UID of its CRD.
	Object, Definition string
	Agreed             Agreed
	// Revision is 0 until the mirror has been saved.
	Revision int
}

// Agreed is what an object said when it and its stream last said the same. Whichever differs from it has been edited.
type Agreed struct {
	// Content is a hash of all that a user may write, but for the two fields that are commands.
	Content  string `json:"content,omitempty"`
	Suspend  bool   `json:"suspend,omitempty"`
	Shutdown string `json:"shutdown,omitempty"`
	// Refused is set once a workflow of this content has been turned down.
	Refused bool `json:"refused,omitempty"`
}

// ViewWorkflow lends view a workflow's state, no older than the listing. That of a running workflow is already
// folded. view must be quick, and must neither change nor keep it.
func (c *Controller) ViewWorkflow(ctx context.Context, of projections.Listing, view func(*workflow.State)) error {
	return c.command(ctx, of.Stream, func(s *stream) error {
		if s.workflow.Version < of.Version {
			if err := c.catchUp(ctx, s); err != nil {
				return err
			}
		}
		view(s.workflow)
		return nil
	})
}

// EachReference calls before ahead of reading each stored template that a run of the spec needs, directly or
// through others. It reports whether all of them exist.
func (c *Controller) EachReference(ctx context.Context, namespace string, s *spec.WorkflowSpec, before func(events.Origin) error) (bool, error) {
	complete := true
	_, err := spec.Pin(s, c.Policy.library(), func(origin events.Origin) (*events.PinnedTemplate, error) {
		if err := before(origin); err != nil {
			return nil, err
		}
		pinned, err := c.findTemplate(ctx, namespace, origin)
		complete = complete && pinned != nil
		return pinned, err
	})
	return complete, err
}

// DeleteListed is DeleteTemplate for the very version that is listed. It gives ErrConflict if that is not the latest.
func (c *Controller) DeleteListed(ctx context.Context, actor string, l projections.Listing) error {
	_, err := c.appendToTemplate(ctx, listedTemplate(l), actor, events.TemplateDeleted{})
	return err
}
