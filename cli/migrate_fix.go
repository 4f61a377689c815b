package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/fromargo"
)

func migrateFixCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "fix FILE|FOLDER...", Short: "Rewrite Argo 3's fields in manifests to today's spelling", Args: cobra.MinimumNArgs(1),
		Long: "Rewrite files in place, and keep their comments and layout. With - it is a filter. It needs no server.\n\n" +
			"The exit code is 2 if a field must be edited by hand or a file cannot be read, and with --dry-run if anything would change.",
		Example: "  wakeline migrate fix deploy/\n  wakeline migrate fix --dry-run deploy/\n  wakeline migrate fix - < old.yaml > new.yaml",
	}
	dryRun := command.Flags().Bool("dry-run", false, "say what would change, and write nothing")
	command.RunE = func(command *cobra.Command, paths []string) error {
		files := &fromargo.Files{Paths: paths, Stdin: command.InOrStdin()}
		fixes, err := files.Fix(command.Context(), command.OutOrStdout(), *dryRun)
		if err != nil {
			return err
		}
		report := command.OutOrStdout()
		if slices.Contains(paths, "-") && !*dryRun {
			report = command.ErrOrStderr()
		}
		printFixes(report, fixes, *dryRun)
		if fixes.NeedsWork() || *dryRun && fixes.Files > 0 {
			return exitFindings
		}
		return nil
	}
	return command
}

func printFixes(out io.Writer, fixes *fromargo.Fixes, dryRun bool) {
	left := 0
	for _, change := range fixes.Changes {
		outcome := "is now in " + change.Now
		switch {
		case change.ByHand && change.Now == "":
			outcome = "must be removed by hand"
		case change.ByHand:
			outcome = "must be moved to " + change.Now + " by hand"
		case change.Now == "":
			outcome = "is removed, since it does nothing"
		}
		if change.ByHand {
			left++
		}
		fmt.Fprintln(out, printable(fmt.Sprintf("%s: %s %s", change.Place, change.Path, outcome)))
	}
	printLeftOut(out, fixes.Inventory)
	fmt.Fprintf(out, "Fields fixed: %d. Files rewritten: %d. Fields left: %d.\n", len(fixes.Changes)-left, fixes.Files, left)
	if dryRun {
		fmt.Fprintln(out, "That was a dry run: nothing has been written.")
	}
}
