package cli

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/events"
)

// kindUnder is the kind of object that a command's subcommands name.
var kindUnder = map[string]events.Kind{
	"wakeline": events.KindWorkflow, "node": events.KindWorkflow, "cron": events.KindCron,
	"template": events.KindTemplate, "cluster-template": events.KindClusterTemplate, "binding": events.KindBinding,
	"notifier": events.KindNotifier,
}

// takesName reports whether a command's next argument is an object's name, going by its usage line.
func takesName(command *cobra.Command, given int) bool {
	usage := strings.Fields(command.Use)[1:]
	if len(usage) == 0 || given >= len(usage) && !strings.Contains(usage[len(usage)-1], "...") {
		return false
	}
	return slices.Contains([]string{"NAME", "RUN", "A", "B"}, strings.Trim(usage[min(given, len(usage)-1)], "[.]"))
}

// completeNames offers the newest live names that start with what has been typed.
func (s *session) completeNames(connect func(*cobra.Command) error) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		kind, isListed := kindUnder[command.Parent().Name()]
		if !isListed || !takesName(command, len(given)) {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if readEnvironment(command.Flags()) != nil || connect(command) != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
		defer cancel()
		query := url.Values{"fields": {"items.metadata.name"}, "listOptions.limit": {"1000"}}
		if kind == events.KindWorkflow {
			query.Set("listOptions.fieldSelector", "metadata.name="+typed)
			query.Set("nameFilter", "Prefix")
		}
		list, _ := s.List(ctx, kind, query) // A shell has nowhere to show an error.
		for _, object := range list.Items {
			if name := object.Metadata.Name; strings.HasPrefix(name, typed) && !slices.Contains(given, name) {
				names = append(names, name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
