// Package cli is the wakeline command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/service"
)

// errReported ends the program with a failure that it has already shown.
var errReported = errors.New("reported")

// exitCode is errReported with a code of its own.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Main runs one command, and gives the exit code.
func Main(arguments []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal kills.
	root := NewRoot()
	root.SetArgs(arguments)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	switch code, hasCode := errors.AsType[exitCode](err); {
	case hasCode:
		return int(code)
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return 128 + int(syscall.SIGINT)
	case !errors.Is(err, errReported):
		fmt.Fprintln(stderr, "wakeline:", strings.Join(printableLines(err.Error()), "\n"))
	}
	return 1
}

// NewRoot has every command.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "wakeline",
		Short: "Run Argo workflows, with every transition kept in Postgres",
		Long: "Wakeline runs Argo Workflows manifests and serves Argo's REST API.\n\n" +
			"A flag is also an environment variable: --data-dir is WAKELINE_DATA_DIR. Those that choose many objects to\n" +
			"act on are not.",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error { return readEnvironment(command.Flags()) },
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	workflows := events.KindWorkflow
	group("Running Wakeline:", runCommand(), devCommand(), serveCommand(), rebuildCommand())
	group("Workflows:", submitCommand(), lintCommand(), listCommand(workflows), getCommand(workflows), logsCommand(),
		watchCommand(), cpCommand(), traceCommand(),
		explainCommand(workflows, events.KindCron), historyCommand(workflows), deleteCommand(workflows),
		actionCommand(workflows, "suspend", "suspended", "Have workflows start no more steps; those that run go on"),
		resumeCommand(), approveCommand(), rejectCommand(), nodeCommand(), retryCommand(), templateChangesCommand(),
		resubmitCommand(), stopCommand(),
		actionCommand(workflows, "terminate", "terminating", "Stop workflows without running their exit handlers"))
	group("Stored objects:", cronCommand(),
		storedCommand(events.KindTemplate, "template"), storedCommand(events.KindClusterTemplate, "cluster-template"),
		storedCommand(events.KindBinding, "binding"), notifierCommand())
	group("Audit and replay:", auditCommand(), verifyCommand(), purgeCommand(), exportCommand(), replayCommand(),
		diffCommand())
	group("Cost:", usageCommand())
	group("Locks and caches:", locksCommand(), limitCommand(), cacheCommand())
	group("Moving from Argo:", migrateCommand())
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			version := service.Version()
			fmt.Fprintln(command.OutOrStdout(), "wakeline", version.Version, version.GoVersion, version.Platform,
				version.GitCommit)
		},
	})
	addExamples(root)
	return root
}

const commandLineOnly = "wakeline.io/command-line-only"

// ignoreEnvironment keeps readEnvironment from some flags.
func ignoreEnvironment(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Annotations = map[string][]string{commandLineOnly: {"true"}}
	}
}

// readEnvironment fills in the flags that the command line has left alone.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "WAKELINE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed && flag.Annotations[commandLineOnly] == nil {
			if invalid := flags.Set(flag.Name, value); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, invalid))
			}
		}
	})
	return err
}
