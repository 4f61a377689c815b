package fromargo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
)

// runsAtOnce bounds the runs that are held in memory.
const runsAtOnce = 4

// Migration copies what a Source has into Wakeline. It is for one Run.
type Migration struct {
	// Importer's client is used in each object's own namespace.
	Importer Importer
	SkipRuns bool
	// Report hears what became of each object, from one goroutine at a time. Its error ends the migration.
	Report func(ObjectName, Result) error

	found *Inventory
	// taken has each stored object that has had its turn, by its identity.
	taken     map[ObjectName]*Object
	done      map[*Object]bool
	reporting sync.Mutex
}

// Run gives what was found, even if it then breaks off. That is nil if the source cannot be read.
func (m *Migration) Run(ctx context.Context, from Source) (*Inventory, error) {
	found, err := from.objects(ctx)
	if err != nil {
		return nil, err
	}
	for _, config := range found.configs {
		found.PassedOver[string(config.Kind)]++
	}
	m.found, m.taken, m.done = found, map[ObjectName]*Object{}, map[*Object]bool{}
	err = m.importObjects(ctx)
	if err != nil || m.SkipRuns {
		return found, err
	}
	return found, m.importRuns(ctx, from)
}

func (m *Migration) importer(namespace string) Importer {
	importer, target := m.Importer, *m.Importer.Client
	target.Namespace = namespace
	importer.Client = &target
	return importer
}

func (m *Migration) importObjects(ctx context.Context) error {
	objects := slices.Clone(m.found.Objects)
	slices.SortStableFunc(objects, func(a, b *Object) int {
		return slices.Index(StoredKinds, a.Kind) - slices.Index(StoredKinds, b.Kind)
	})
	for _, o := range objects {
		if err := m.importObject(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// importObject begins with the templates that the object refers to, which the server looks for.
func (m *Migration) importObject(ctx context.Context, o *Object) error {
	if m.done[o] {
		return nil
	}
	m.done[o] = true
	for _, origin := range o.References() {
		if template := m.found.resolve(origin, o); template != nil {
			if err := m.importObject(ctx, template); err != nil {
				return err
			}
		}
	}
	name := o.name()
	identity := ObjectName{Kind: name.Kind, Namespace: name.Namespace, Name: name.Name}
	if o.Kind == events.KindWorkflow {
		const detail = "it is a manifest, not a run; `wakeline submit` runs it"
		return m.report(name, Result{Outcome: Skipped, Detail: detail}, nil)
	} else if first := m.taken[identity]; first != nil {
		return m.report(name, Result{}, fmt.Errorf("%s has the same name", first.Place))
	}
	m.taken[identity] = o
	if err := m.found.OwnFaults(o).Err(); err != nil {
		return m.report(name, Result{}, err)
	}
	result, err := m.importer(o.namespace).Stored(ctx, o.Kind, o.Value)
	return m.report(name, result, err)
}

func (m *Migration) importRuns(ctx context.Context, from Source) (err error) {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(runsAtOnce)
	for run, listErr := range from.runs(ctx) {
		err = listErr
		if err != nil || ctx.Err() != nil {
			break
		}
		workers.Go(func() error {
			meta := run.listed.Metadata
			result, err := m.importer(meta.Namespace).Run(ctx, run.listed, run.whole)
			name := ObjectName{events.KindWorkflow, meta.Namespace, meta.Name, string(meta.UID), run.place}
			return m.report(name, result, err)
		})
	}
	if failed := workers.Wait(); failed != nil {
		return failed
	}
	return err
}

// report gives an error only if there is no point in going on.
func (m *Migration) report(name ObjectName, result Result, err error) error {
	if IsOutage(err) || errors.Is(err, context.Canceled) || client.HasCode(err, codeUnauthenticated) {
		return fmt.Errorf("%s: %w", name, err)
	} else if err != nil {
		result = Result{Outcome: Failed, Detail: err.Error()}
	}
	m.reporting.Lock()
	defer m.reporting.Unlock()
	return m.Report(name, result)
}
