package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// examples are the arguments to show for the commands that are made for several kinds, or need no more explaining. They
// go by a command's path below the root, or else by its verb. NAME stands for a name that suits the kind.
var examples = map[string][]string{
	"create": {"NAME.yaml"}, "update": {"NAME.yaml"}, "lint": {"NAME.yaml", "--offline manifests/*.yaml"},
	"list": {"--all-namespaces --selector team=data"}, "get": {"NAME", "NAME --at 3 --output yaml"}, "history": {"NAME"},
	"explain": {"NAME"}, "delete": {"NAME"}, "suspend": {"NAME"}, "resume": {"NAME"}, "terminate": {"NAME"},
	"stop":    {"NAME --message 'wrong input'"},
	"retry":   {"NAME --watch", "NAME --latest-templates", "NAME --restart-successful --node-field-selector displayName=test"},
	"approve": {"NAME --message 'ticket 12' --output-parameter target=staging"}, "reject": {"NAME --message 'not today'"},
	"template-changes": {"NAME"},
	"resubmit":         {"NAME --memoized --parameter branch=main"},
	"logs":             {"@latest --follow", "NAME --grep error --tail 100"},
	"watch":            {"@latest"},
	"diff":             {"NAME @latest", "good.jsonl NAME"},
	"replay":           {"run.jsonl --at 12", "--check last-week"},
	"purge":            {"NAME --reason 'it printed a password'"},
	"rebuild":          {"--database-url postgres://wakeline@db/wakeline"},
	"dev":              {"", "--kubeconfig ~/.kube/config --context kind-kind"},
	"locks":            {"--all-namespaces"}, "limit get": {"gpus"}, "limit set": {"gpus 4"}, "limit delete": {"gpus"},
	"cache clear": {"builds"}, "version": {""},
}

var exampleNames = map[string]string{
	"cron": "nightly", "template": "build", "cluster-template": "notify", "binding": "on-push", "wakeline": "build-x7k2q",
	"notifier": "on-call",
}

// addExamples fills in the help of the commands below parent that have none of their own.
func addExamples(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		addExamples(command)
		if command.Example != "" {
			continue
		}
		shown, hasOwn := examples[parent.Name()+" "+command.Name()]
		if !hasOwn {
			shown = examples[command.Name()]
		}
		var lines []string
		for _, arguments := range shown {
			arguments = strings.ReplaceAll(arguments, "NAME", exampleNames[parent.Name()])
			lines = append(lines, strings.TrimRight("  "+command.CommandPath()+" "+arguments, " "))
		}
		command.Example = strings.Join(lines, "\n")
	}
}
