package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/fromargo"
)

func migrateImportCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import [FILE|FOLDER...]", Short: "Copy templates, bindings, crons (suspended) and finished runs from Argo",
		Long: "Copy from files, or without any from Argo's server, which is only read. It can be repeated: nothing is made twice,\n" +
			"and what has been resumed, edited or deleted in Wakeline is kept.\n\n" +
			"The exit code is 0 if nothing failed, 2 if some objects did, and 1 if the import broke off.",
		Example: "  ARGO_SERVER=argo.example.com:443 wakeline migrate import -A --dry-run\n  kubectl get workflowtemplates,cronworkflows -A -o yaml | wakeline migrate import -",
	}
	m := &fromargo.Migration{}
	argo := &argoFlags{}
	argo.add(command.Flags())
	command.Flags().BoolVar(&m.Importer.DryRun, "dry-run", false, "say what would be done, and store nothing")
	command.Flags().BoolVar(&m.Importer.Overwrite, "overwrite", false,
		"replace templates, bindings and crons that have been edited or deleted in Wakeline")
	command.Flags().BoolVar(&m.SkipRuns, "no-runs", false, "leave the finished runs out")
	return remote(command, func(ctx context.Context, s *session, paths []string) error {
		from, err := argo.open(s, paths)
		if err != nil {
			return err
		}
		tally := &importTally{session: s, counts: map[fromargo.Outcome]int{}}
		tally.progress.Interval = 2 * time.Second
		m.Importer.Client, m.Report = &s.Client, tally.report
		found, err := m.Run(ctx, from)
		if found == nil {
			return err
		}
		tally.summarise(found, m.Importer.DryRun)
		if err == nil && tally.counts[fromargo.Failed]+len(found.Unreadable) > 0 {
			return exitFindings
		}
		return err
	})
}

// importTally shows an import as it goes, and sums it up.
type importTally struct {
	session  *session
	counts   map[fromargo.Outcome]int
	runs     int
	progress rate.Sometimes
}

type importedObject struct {
	fromargo.ObjectName
	fromargo.Result
}

// report as text only counts the runs that went well.
func (t *importTally) report(name fromargo.ObjectName, result fromargo.Result) error {
	t.counts[result.Outcome]++
	isRun := name.Kind == events.KindWorkflow
	if isRun {
		t.runs++
	}
	if isRun && t.runs >= 100 {
		t.progress.Do(func() { fmt.Fprintf(t.session.err, "%d runs so far\n", t.runs) })
	}
	return t.session.showEach(importedObject{name, result}, func() {
		if !isRun || result.Detail != "" {
			line := fmt.Sprintf("%-9s  %s: %s", result.Outcome, name, strings.ReplaceAll(result.Detail, "\n", "; "))
			fmt.Fprintln(t.session.out, strings.TrimSuffix(printable(line), ": "))
		}
	})
}

func (t *importTally) summarise(found *fromargo.Inventory, dryRun bool) {
	out := t.session.err
	printLeftOut(out, found)
	var counts []string
	for _, outcome := range fromargo.Outcomes {
		counts = append(counts, fmt.Sprintf("%d %s", t.counts[outcome], outcome))
	}
	fmt.Fprintf(out, "%s; %d of these are runs.\n", strings.Join(counts, ", "), t.runs)
	if dryRun {
		fmt.Fprintln(out, "This was a dry run: nothing is stored.")
	}
}
