package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/adapters/postgres"
)

const databaseUsage = "the PostgreSQL to use, as a URL or as keywords"

var errNoDatabase = errors.New("--database-url or WAKELINE_DATABASE_URL is required")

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
