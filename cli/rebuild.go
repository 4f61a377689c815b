package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/adapters/postgres"
)

func rebuildCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "rebuild", Short: "Make the projections again from the events, while the service runs", Args: cobra.NoArgs,
	}
	return onDatabase(command, func(store *postgres.Store) error {
		bar := newProgressBar(command.ErrOrStderr(), "rebuilding")
		outcome, err := store.Integrity.Rebuild(command.Context(), bar.show)
		bar.clear()
		if err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "%d streams rebuilt\n", outcome.Streams-outcome.Damaged)
		if outcome.Damaged > 0 {
			return fmt.Errorf("%d more have damaged histories, and were left as they are; `wakeline verify` names them",
				outcome.Damaged)
		}
		return nil
	})
}
