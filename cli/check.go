package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/fromargo"
)

// inventoryOf lets manifests find each other's templates, as they do in `migrate check`.
func (s *session) inventoryOf(manifests []manifestfile.Manifest) *fromargo.Inventory {
	found := fromargo.NewInventory()
	for _, m := range manifests {
		if m.Header != nil {
			found.Add(fromargo.NewObject(m, m.File, s.clientFor(m).Namespace))
		}
	}
	return found
}

// checkKinds reports the manifests that are of none of the kinds, and those of Kubernetes' kinds that cannot be read.
func checkKinds(manifests []manifestfile.Manifest, kinds ...events.Kind) (err error) {
	for _, m := range manifests {
		if !slices.Contains(kinds, m.Kind) {
			err = errors.Join(err, fmt.Errorf("%s: this command does not take a %s%s", m.Place, m.Kind, commandFor[m.Kind]))
		} else if m.Header == nil {
			err = errors.Join(err, m.Locate(m.DecodeFaults.Err()))
		}
	}
	return err
}

var commandFor = map[events.Kind]string{
	events.KindWorkflow:        "; use `wakeline submit`",
	events.KindCron:            "; use `wakeline cron create`",
	events.KindTemplate:        "; use `wakeline template create`",
	events.KindClusterTemplate: "; use `wakeline cluster-template create`",
	events.KindBinding:         "; use `wakeline binding create`",
	events.KindNotifier:        "; use `wakeline notifier create`",
}

// checkAll reports the refusals of all the manifests, so that none is sent unless all can be.
func (s *session) checkAll(ctx context.Context, manifests []manifestfile.Manifest, kinds ...events.Kind) error {
	err := checkKinds(manifests, kinds...)
	found := s.inventoryOf(manifests)
	for _, o := range found.Objects {
		if !slices.Contains(kinds, o.Kind) {
			continue
		}
		// What is sent has been decoded, so the server cannot find these.
		for _, warning := range o.DecodeFaults.Warnings() {
			s.warn(warning.String())
		}
		refusals := o.Validate(found.LibraryOf(o)).Err()
		if refusals != nil && s.mayHaveDefaults(o) && s.clientFor(o.Manifest).DryRun(ctx, o.Kind, o.Value) == nil {
			continue
		}
		err = errors.Join(err, o.Locate(refusals))
	}
	return err
}

// mayHaveDefaults reports whether there is a server to ask, whose workflowDefaults may bring what the object lacks.
func (s *session) mayHaveDefaults(o *fromargo.Object) bool {
	takesDefaults := o.Kind == events.KindWorkflow || o.Kind == events.KindCron
	return takesDefaults && s.Token != "" && o.DecodeFaults.Err() == nil
}

// warn prints each text once.
func (s *session) warn(text string) {
	if !slices.Contains(s.warned, text) {
		s.warned = append(s.warned, text)
		fmt.Fprintln(s.err, "Warning:", printable(text))
	}
}

// namespaceOf gives the manifest's own namespace, unless the command line names one.
func (s *session) namespaceOf(header *spec.Header) string {
	if own := header.Metadata.Namespace; own != "" && !s.namespaceGiven {
		return own
	}
	return s.Namespace
}

func (s *session) clientFor(m manifestfile.Manifest) *client.Client {
	chosen := s.Client
	chosen.Namespace = s.namespaceOf(m.Header)
	return &chosen
}
