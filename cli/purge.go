package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func purgeCommand() *cobra.Command {
	var uid, reason string
	command := &cobra.Command{
		Use: "purge NAME", Short: "Remove a deleted workflow's history and logs for good", Args: cobra.ExactArgs(1),
		Long: "Remove a deleted workflow's history and saved logs for good. An event that stays records who did, and the history's\n" +
			"last hash. A live workflow must be deleted first.",
	}
	command.Flags().StringVar(&uid, "uid", "", "pick an earlier one of that name")
	command.Flags().StringVar(&reason, "reason", "", "why, for the record")
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		purged, err := s.Purge(ctx, names[0], uid, reason)
		if err != nil {
			return err
		}
		return s.show(purged, func() {
			fmt.Fprintln(s.out, printable(fmt.Sprintf("%s purged: %d events of %s, with the last hash %s", names[0],
				purged.Version, purged.UID, purged.Hash)))
		})
	})
}
