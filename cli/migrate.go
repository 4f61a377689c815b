package cli

import (
	"context"
	"iter"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/domain/workflow"
)

// exitFindings says that a command did its work, and that some of the objects need the user's.
const exitFindings = exitCode(2)

// Two of gRPC's codes, which both servers' errors carry.
const codePermissionDenied, codeUnauthenticated = 7, 16

func migrateCommand() *cobra.Command {
	command := &cobra.Command{Use: "migrate", Short: "Move over from Argo Workflows"}
	command.AddCommand(migrateCheckCommand(), migrateImportCommand())
	return command
}

// origin is what a migration reads: files, or else Argo's server.
type origin interface {
	// objects gives all that is not a run of Argo's.
	objects(ctx context.Context) (*inventory, error)
	runs(ctx context.Context) iter.Seq2[foundRun, error]
}

// foundRun is a Workflow that Argo has been given. listed may be only its outline.
type foundRun struct {
	place  string
	listed workflow.ArgoRun
	whole  func() (*workflow.ArgoRun, error)
}
