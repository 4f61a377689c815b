package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/tests/harness"
	"github.com/wakeline/wakeline/tests/transcript"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func startsDev(step transcript.Step) bool { return strings.HasPrefix(step.Command, "wakeline dev") }

// follow has `wakeline dev` running from the page's line that starts it, or else throughout.
func follow(t *testing.T, page string) {
	port, data := harness.FreePort(t), t.TempDir()
	address := fmt.Sprint("127.0.0.1:", port)
	steps := transcript.Read(strings.NewReplacer(
		"127.0.0.1:2746", address, "127.0.0.1:8099", fmt.Sprint("127.0.0.1:", harness.FreePort(t)), "~/.local/share/wakeline", data,
	).Replace(page))
	if !slices.ContainsFunc(steps, startsDev) {
		steps = slices.Insert(steps, 0, transcript.Step{Command: "wakeline dev", Text: "..."})
	}
	terminal := transcript.NewTerminal(t, "../..", "WAKELINE_DATA_DIR="+data, "WAKELINE_SERVER=http://"+address)
	movePlugin(t, terminal)
	for _, step := range steps {
		if !startsDev(step) {
			terminal.Do(step)
			continue
		}
		arguments := strings.Fields(step.Command)[1:]
		for i, argument := range arguments {
			if strings.HasSuffix(argument, ".yaml") {
				arguments[i] = terminal.Path(argument)
			}
		}
		server := harness.Start(t, port, "default", append(arguments, "--data-dir", data, "--listen", address)...)
		harness.Eventually(t, "dev prints "+step.Text, func() bool { return transcript.Matches(step.Text, server.Log()) })
	}
}

// movePlugin gives the example's plugin a port of its own, since local pods share the machine's.
func movePlugin(t *testing.T, terminal transcript.Terminal) {
	const file = "examples/plugin.yaml"
	example, err := os.ReadFile(terminal.Path(file))
	require.NoError(t, err)
	terminal.Do(transcript.Step{File: file, Text: strings.ReplaceAll(string(example), "4355", fmt.Sprint(harness.FreePort(t)))})
}

// The tests of tests/cluster follow the rest of the tutorial, and the page that uses kubectl.
const clusterPart = "\n## On a cluster\n"

func TestEveryExampleRunsAndPrintsWhatIsShown(t *testing.T) {
	for path, page := range pages(t) {
		page, _, _ = strings.Cut(page, clusterPart)
		if strings.Contains(page, "```console") && !strings.Contains(page, "$ kubectl") {
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Parallel()
				follow(t, page)
			})
		}
	}
}

var wholeManifest = regexp.MustCompile("(?ms)^ *```yaml[^\n]*\n( *apiVersion: (?:argoproj|wakeline)\\.io/.*?)^ *```")

func TestEveryWholeManifestIsValid(t *testing.T) {
	terminal, count := transcript.NewTerminal(t, "../..", "WAKELINE_DATA_DIR="+t.TempDir()), 0
	for path, page := range pages(t) {
		for _, found := range wholeManifest.FindAllStringSubmatch(page, -1) {
			file := filepath.Base(path) + ".yaml"
			terminal.Do(transcript.Step{File: file, Text: found[1]})
			terminal.Do(transcript.Step{Command: "wakeline lint --offline " + file + " 2>&1 | grep -v 'is valid$'"})
			count++
		}
	}
	assert.Greater(t, count, 15)
}
