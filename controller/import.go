package controller

import (
	"context"
	"errors"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Imported says what became of a run of Argo's.
type Imported struct {
	// Created is false if the run was there already, and has been left as it is.
	Created bool `json:"created"`
	// Live is false for a run that is only in the archive.
	Live bool `json:"live"`
	// Unsupported names the fields that keep a created run from being resubmitted.
	Unsupported string `json:"unsupported,omitempty"`
}

// Import stores a run that Argo has finished, under its own UID. One whose name a live workflow has goes to the
// archive. ErrExists says that the UID is something else's.
func (s *Submissions) Import(ctx context.Context, actor string, run *workflow.ArgoRun) (Imported, error) {
	if err := run.Check(); err != nil {
		return Imported{}, err
	}
	meta := run.Metadata
	identity := events.Stream{UID: string(meta.UID), Kind: events.KindWorkflow, Namespace: meta.Namespace, Name: meta.Name}
	header := storedHeader(run.Header, events.KindWorkflow, "")
	header.Metadata.Labels = spec.Union(meta.Labels) // Its creator is not who imports it.
	delete(header.Metadata.Labels, projections.LabelArchivingStatus)
	event, err := run.Imported(header)
	if err != nil {
		return Imported{}, err
	}
	for _, removed := range []bool{meta.Labels[projections.LabelArchivingStatus] == projections.Persisted, true} {
		event.Removed = removed
		input := workflow.Import{Actor: actor, Event: event}
		change := decide(workflow.New(identity), s.store.Now(), s.store.Level(), input).change()
		err := s.committer.commit(ctx, change)
		if !errors.Is(err, ErrExists) {
			return Imported{Created: true, Live: change.Listing.Live, Unsupported: event.Unsupported}, err
		}
		head, err := readHead(ctx, s.store, identity.UID)
		if err == nil && head.Stream == identity {
			return Imported{Live: head.Live}, nil
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return Imported{}, err
		}
	}
	return Imported{}, ErrExists
}
