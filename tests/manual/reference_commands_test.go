package manual

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/cli"
)

func rowOf(flag *pflag.Flag) []string {
	placeholder, usage := pflag.UnquoteUsage(flag)
	name, usual := quoted(strings.TrimSpace("--"+flag.Name+" "+placeholder)), ""
	if flag.Shorthand != "" {
		name = quoted("-"+flag.Shorthand) + ", " + name
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usual = quoted(flag.DefValue)
	}
	return []string{name, usual, strings.ReplaceAll(usage, "<", "&lt;")}
}

// flagsOf leaves out those that another command has just the same.
func flagsOf(command, but *cobra.Command) (rows [][]string, hasTheOthers bool) {
	var all [][]string
	shared := 0
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		all = append(all, rowOf(flag))
		if other := but.Flags().Lookup(flag.Name); other != nil && other.Usage == flag.Usage && other.DefValue == flag.DefValue {
			shared++
		} else {
			rows = append(rows, rowOf(flag))
		}
	})
	but.Flags().VisitAll(func(*pflag.Flag) { shared-- })
	if shared < 0 {
		return all, false
	}
	return rows, true
}

func commandsReference(t *testing.T) string {
	t.Setenv("XDG_DATA_HOME", "~/.local/share")
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "ARGO_") {
			t.Setenv(name, "") // Some defaults are taken from these.
		}
	}
	root, header := cli.NewRoot(), []string{"Flag", "Default", "Meaning"}
	page := newPage("Commands and flags", "`wakeline COMMAND --help` prints the same. A flag is also an environment variable, so `--data-dir` is\n"+
		"`WAKELINE_DATA_DIR`. Those that choose many objects to act on are not.")
	for _, group := range root.Groups() {
		var rows [][]string
		for _, command := range root.Commands() {
			if command.GroupID == group.ID {
				rows = append(rows, []string{linkTo(command.CommandPath()), command.Short})
			}
		}
		page.table([]string{strings.TrimSuffix(group.Title, ":"), ""}, rows)
	}
	plain, _, err := root.Find([]string{"cache", "clear"}) // It has no flag of its own.
	require.NoError(t, err)
	common, _ := flagsOf(plain, &cobra.Command{})
	page.paragraph("## Client flags\n\nThe commands that call a service have these.")
	page.table(header, common)
	eachCommand(root, func(command *cobra.Command) {
		page.paragraph("## %s\n\n%s.", command.CommandPath(), strings.TrimSuffix(cmp.Or(command.Long, command.Short), "."))
		if command.HasSubCommands() {
			return
		}
		page.paragraph("Usage: %s\n\n```sh\n%s\n```", quoted(command.Parent().CommandPath()+" "+command.Use),
			strings.ReplaceAll(strings.TrimPrefix(command.Example, "  "), "\n  ", "\n"))
		rows, isClient := flagsOf(command, plain)
		if isClient {
			page.paragraph("It takes [the client flags](#client-flags).")
		}
		page.table(header, rows)
	})
	return page.String()
}
