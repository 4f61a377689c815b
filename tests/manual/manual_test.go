// Package manual holds the pages to the code.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/cli"
)

func pages(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	references, err := filepath.Glob("../../docs/reference/*.md")
	require.NoError(t, err)
	texts := map[string]string{}
	for _, path := range append(append(paths, references...), "../../README.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		texts[path] = string(text)
	}
	return texts
}

var (
	link, heading = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	code          = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	notInAnchors  = regexp.MustCompile(`[^\w -]`)
	commandLine   = regexp.MustCompile("(?m)(?:^[ $]*|`)(?:bin/)?wakeline ((?:[^`#|>&\n\\\\]|\\\\\n)*)")
)

func anchorsOf(page string) (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all := pages(t)
	for path, page := range all {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			target := path
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, "in %s", path) && found[2] != "" {
				assert.Contains(t, anchorsOf(all[target]), found[2], "%s links to %s", path, target)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	all := pages(t)
	for path := range all {
		if page, isDoc := strings.CutPrefix(path, "../../docs/"); isDoc && page != "README.md" {
			assert.True(t, strings.Contains(all["../../docs/README.md"], "]("+page+")"), page)
		}
	}
}

func assertExists(t *testing.T, where, line string) {
	root := cli.NewRoot()
	root.InitDefaultCompletionCmd()
	words := strings.Fields(line)
	if len(words) == 0 || strings.ToUpper(words[0]) == words[0] {
		return // A placeholder.
	}
	command, rest, err := root.Find(words)
	if !assert.NoError(t, err, "%s: wakeline %s", where, line) {
		return
	}
	command.InitDefaultHelpFlag()
	for _, word := range rest {
		if name, isFlag := strings.CutPrefix(strings.Trim(word, "[]"), "--"); isFlag && name != "" {
			name, _, _ = strings.Cut(name, "=")
			assert.NotNil(t, command.Flag(name), "%s: `%s` has no --%s", where, command.CommandPath(), name)
		}
	}
}

func eachCommand(command *cobra.Command, visit func(*cobra.Command)) {
	for _, child := range command.Commands() {
		visit(child)
		eachCommand(child, visit)
	}
}

func TestEveryCommandAndFlagThatIsShownExists(t *testing.T) {
	texts := pages(t)
	eachCommand(cli.NewRoot(), func(command *cobra.Command) {
		texts[command.CommandPath()] = command.Example
		assert.True(t, command.Example != "" || command.HasSubCommands(), "`%s` has no example", command.CommandPath())
	})
	for where, text := range texts {
		for _, found := range commandLine.FindAllStringSubmatch(text, -1) {
			assertExists(t, where, found[1])
		}
	}
}

func TestEveryFlagOfServeIsInTheManual(t *testing.T) {
	var manual strings.Builder
	for path, page := range pages(t) {
		if !strings.Contains(path, "/reference/") {
			manual.WriteString(page)
		}
	}
	serve, _, err := cli.NewRoot().Find([]string{"serve"})
	require.NoError(t, err)
	serve.Flags().VisitAll(func(flag *pflag.Flag) {
		assert.True(t, regexp.MustCompile("--"+flag.Name+`[^\w-]`).MatchString(manual.String()), "--%s", flag.Name)
	})
}
