package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/adapters/postgres"
)

func rebuildCommand() *cobra.Command {
	var databaseURL string
	command := &cobra.Command{
		Use: "rebuild", Short: "Make the projections again from the events", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if databaseURL == "" {
				return errNoDatabase
			}
			store, err := postgres.Open(command.Context(), databaseURL)
			if err != nil {
				return err
			}
			defer store.Close()
			rebuilt, err := store.Rebuild(command.Context())
			fmt.Fprintf(command.OutOrStdout(), "%d streams rebuilt\n", rebuilt)
			return err
		},
	}
	command.Flags().StringVar(&databaseURL, "database-url", "", databaseUsage)
	return command
}
