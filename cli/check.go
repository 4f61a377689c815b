package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// inventoryOf lets manifests find each other's templates, as they do in `migrate check`.
func (s *session) inventoryOf(manifests []manifest) *inventory {
	found := newInventory()
	for _, m := range manifests {
		if m.Header != nil {
			found.add(newObject(m, m.file, s.clientFor(m).Namespace))
		}
	}
	return found
}

// checkKinds reports the manifests that are of none of the kinds, and those of Kubernetes' kinds that cannot be read.
func checkKinds(manifests []manifest, kinds ...events.Kind) (err error) {
	for _, m := range manifests {
		if !slices.Contains(kinds, m.Kind) {
			err = errors.Join(err, fmt.Errorf("%s: this command does not take a %s%s", m.place, m.Kind, commandFor[m.Kind]))
		} else if m.Header == nil {
			err = errors.Join(err, m.locate(m.DecodeFaults.Err()))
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
}

// checkAll reports the refusals of all the manifests, so that none is sent unless all can be.
func (s *session) checkAll(ctx context.Context, manifests []manifest, kinds ...events.Kind) error {
	err := checkKinds(manifests, kinds...)
	found := s.inventoryOf(manifests)
	for _, o := range found.objects {
		if !slices.Contains(kinds, o.Kind) {
			continue
		}
		// What is sent has been decoded, so the server cannot find these.
		for _, warning := range o.DecodeFaults.Warnings() {
			s.warn(warning.String())
		}
		refusals := o.Validate(found.libraryOf(o)).Err()
		if refusals != nil && s.mayHaveDefaults(o) && s.clientFor(o.manifest).DryRun(ctx, o.Kind, o.Value) == nil {
			continue
		}
		err = errors.Join(err, o.locate(refusals))
	}
	return err
}

// mayHaveDefaults reports whether there is a server to ask, whose workflowDefaults may bring what the object lacks.
func (s *session) mayHaveDefaults(o *foundObject) bool {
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

// libraryOf has the stored templates that an object needs, of those that have been found, and the defaults.
func (v *inventory) libraryOf(o *foundObject) spec.Library {
	library := spec.Library{}
	if v.defaults != nil {
		library[spec.Defaults] = &v.defaults.Spec
	}
	needs, _ := v.needs(o)
	for _, template := range needs {
		library[events.Origin{Kind: template.Kind, Name: template.Header.Metadata.Name}] = template.Runs
	}
	return library
}
