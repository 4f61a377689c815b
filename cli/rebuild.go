package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/adapters/postgres"
)

func rebuildCommand() *cobra.Command {
	command := &cobra.Command{Use: "rebuild", Short: "Make the projections again from the events, while the service runs", Args: cobra.NoArgs}
	return onDatabase(command, func(store *postgres.Store) error {
		bar := newProgressBar(command.ErrOrStderr(), "rebuilding")
		outcome, err := store.Rebuild(command.Context(), bar.show)
		if bar.clear(); err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "%d streams rebuilt\n", outcome.Streams-outcome.Damaged)
		if outcome.Damaged > 0 {
			return fmt.Errorf("%d more have damaged histories, and were left as they are; `wakeline verify` names them", outcome.Damaged)
		}
		return nil
	})
}

// onDatabase has a command run on the database itself, with or without a service.
func onDatabase(command *cobra.Command, run func(*postgres.Store) error) *cobra.Command {
	databaseURL := command.Flags().String("database-url", "", databaseUsage)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *databaseURL == "" {
			return errNoDatabase
		}
		store, err := postgres.Open(command.Context(), *databaseURL)
		if err != nil {
			return err
		}
		defer store.Close()
		return run(store)
	}
	return command
}

// progressBar counts streams, on a terminal only.
type progressBar struct{ bar *progressbar.ProgressBar }

func newProgressBar(out io.Writer, doing string) progressBar {
	if terminalOf(out) == nil {
		out = io.Discard
	}
	return progressBar{progressbar.NewOptions(1,
		progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(doing), progressbar.OptionSetWidth(20),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("streams"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())}
}

func (p progressBar) show(done, total int) {
	if total != p.bar.GetMax() && total > 0 {
		p.bar.ChangeMax(total)
	}
	_ = p.bar.Set(done) // The work goes on without its bar.
}

func (p progressBar) clear() { _ = p.bar.Clear() }
