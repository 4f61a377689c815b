package cli

import (
	"github.com/spf13/cobra"
)

// exitFindings says that a command did its work, and that some of the objects need the user's.
const exitFindings = exitCode(2)

func migrateCommand() *cobra.Command {
	command := &cobra.Command{Use: "migrate", Short: "Move over from Argo Workflows"}
	command.AddCommand(migrateCheckCommand(), migrateFixCommand(), migrateImportCommand())
	return command
}
