package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/fromargo"
)

// runsAtOnce bounds the runs that are held in memory.
const runsAtOnce = 4

// migration is one run of `migrate import`.
type migration struct {
	*session
	dryRun, overwrite bool
	found             *inventory
	// taken has each stored object that has had its turn, by its identity.
	taken map[objectName]*foundObject
	done  map[*foundObject]bool

	mu       sync.Mutex
	counts   map[fromargo.Outcome]int
	runsSeen int
	progress rate.Sometimes
}

type importedObject struct {
	objectName
	fromargo.Result
}

func migrateImportCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import [FILE|FOLDER...]", Short: "Copy templates, bindings, crons (suspended) and finished runs from Argo",
		Long: "Copy from files, or without any from Argo's server, which is only read. It can be repeated: nothing is made twice,\n" +
			"and what has been resumed, edited or deleted in Wakeline is kept.\n\n" +
			"The exit code is 0 if nothing failed, 2 if some objects did, and 1 if the import broke off.",
		Example: "  ARGO_SERVER=argo.example.com:443 wakeline migrate import -A --dry-run\n  kubectl get workflowtemplates,cronworkflows -A -o yaml | wakeline migrate import -",
	}
	m := &migration{taken: map[objectName]*foundObject{}, done: map[*foundObject]bool{}, counts: map[fromargo.Outcome]int{}}
	argo := &argoFlags{}
	argo.add(command.Flags())
	command.Flags().BoolVar(&m.dryRun, "dry-run", false, "say what would be done, and store nothing")
	command.Flags().BoolVar(&m.overwrite, "overwrite", false, "replace templates, bindings and crons that have been edited or deleted in Wakeline")
	noRuns := command.Flags().Bool("no-runs", false, "leave the finished runs out")
	return remote(command, func(ctx context.Context, s *session, paths []string) error {
		from, err := argo.open(s, paths)
		if err != nil {
			return err
		}
		if m.found, err = from.objects(ctx); err != nil {
			return err
		}
		m.session, m.progress.Interval = s, 2*time.Second
		if err = m.importObjects(ctx); err == nil && !*noRuns {
			err = m.importRuns(ctx, from)
		}
		if m.summarise(); err == nil && m.counts[fromargo.Failed]+len(m.found.Unreadable) > 0 {
			err = exitFindings
		}
		return err
	})
}

func (m *migration) importer(namespace string) fromargo.Importer {
	target := m.Client
	target.Namespace = namespace
	return fromargo.Importer{Client: &target, DryRun: m.dryRun, Overwrite: m.overwrite}
}

func (m *migration) importObjects(ctx context.Context) error {
	objects := slices.Clone(m.found.objects)
	slices.SortStableFunc(objects, func(a, b *foundObject) int {
		return slices.Index(fromargo.StoredKinds, a.Kind) - slices.Index(fromargo.StoredKinds, b.Kind)
	})
	for _, o := range objects {
		if err := m.importObject(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// importObject begins with the templates that the object refers to, which the server looks for.
func (m *migration) importObject(ctx context.Context, o *foundObject) error {
	if m.done[o] {
		return nil
	}
	m.done[o] = true
	for _, origin := range o.references() {
		if template := m.found.resolve(origin, o); template != nil {
			if err := m.importObject(ctx, template); err != nil {
				return err
			}
		}
	}
	name := o.name()
	identity := objectName{Kind: name.Kind, Namespace: name.Namespace, Name: name.Name}
	if o.Kind == events.KindWorkflow {
		return m.report(name, fromargo.Result{Outcome: fromargo.Skipped, Detail: "it is a manifest, not a run; `wakeline submit` runs it"}, nil)
	} else if first := m.taken[identity]; first != nil {
		return m.report(name, fromargo.Result{}, fmt.Errorf("%s has the same name", first.place))
	}
	m.taken[identity] = o
	if err := m.found.ownFaults(o).Err(); err != nil {
		return m.report(name, fromargo.Result{}, err)
	}
	result, err := m.importer(o.namespace).Stored(ctx, o.Kind, o.Value)
	return m.report(name, result, err)
}

func (m *migration) importRuns(ctx context.Context, from origin) (err error) {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(runsAtOnce)
	for run, listErr := range from.runs(ctx) {
		if err = listErr; err != nil || ctx.Err() != nil {
			break
		}
		workers.Go(func() error {
			meta := run.listed.Metadata
			result, err := m.importer(meta.Namespace).Run(ctx, run.listed, run.whole)
			return m.report(objectName{events.KindWorkflow, meta.Namespace, meta.Name, string(meta.UID), run.place}, result, err)
		})
	}
	if failed := workers.Wait(); failed != nil {
		return failed
	}
	return err
}

// report gives an error only if there is no point in going on. As text, runs that went well are only counted.
func (m *migration) report(name objectName, result fromargo.Result, err error) error {
	if fromargo.IsOutage(err) || errors.Is(err, context.Canceled) || client.HasCode(err, codeUnauthenticated) {
		return fmt.Errorf("%s: %w", name, err)
	} else if err != nil {
		result = fromargo.Result{Outcome: fromargo.Failed, Detail: err.Error()}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counts[result.Outcome]++; name.Kind == events.KindWorkflow {
		if m.runsSeen++; m.runsSeen >= 100 {
			m.progress.Do(func() { fmt.Fprintf(m.err, "%d runs so far\n", m.runsSeen) })
		}
	}
	return m.showEach(importedObject{name, result}, func() {
		if name.Kind != events.KindWorkflow || result.Detail != "" {
			fmt.Fprintln(m.out, strings.TrimSuffix(fmt.Sprintf("%-9s  %s: %s", result.Outcome, name, printable(strings.ReplaceAll(result.Detail, "\n", "; "))), ": "))
		}
	})
}

func (m *migration) summarise() {
	for _, config := range m.found.configs {
		m.found.PassedOver[string(config.Kind)]++
	}
	m.found.print(m.err)
	var counts []string
	for _, outcome := range fromargo.Outcomes {
		counts = append(counts, fmt.Sprintf("%d %s", m.counts[outcome], outcome))
	}
	fmt.Fprintf(m.err, "%s; %d of these are runs.\n", strings.Join(counts, ", "), m.runsSeen)
	if m.dryRun {
		fmt.Fprintln(m.err, "This was a dry run: nothing is stored.")
	}
}
