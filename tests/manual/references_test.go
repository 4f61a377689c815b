package manual

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
)

var rewrite = flag.Bool("rewrite", false, "write docs/reference from the code")

func TestTheReferencesAreThoseOfTheCode(t *testing.T) {
	schema, err := json.MarshalIndent(spec.ManifestSchema(), "", " ")
	require.NoError(t, err)
	for name, text := range map[string]string{
		"manifest.schema.json": string(schema) + "\n",
		"manifests.md":         manifestsReference(),
		"variables.md":         variablesReference(),
		"commands.md":          commandsReference(t),
		"events.md":            eventsReference(t),
		"permissions.md":       permissionsReference(t),
	} {
		path := filepath.Join("../../docs/reference", name)
		if *rewrite {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		}
		committed, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, string(committed) == text, "docs/reference/%s is stale: run `make docs`", name) //nolint:testifylint // A diff is too long.
	}
}

// markdown is a page that is being written.
type markdown struct{ strings.Builder }

func newPage(title, introduction string) *markdown {
	page := &markdown{}
	page.WriteString("<!-- Written by `make docs`, from the code. -->\n")
	page.paragraph("# %s\n\n%s", title, introduction)
	return page
}

func (m *markdown) paragraph(format string, values ...any) {
	fmt.Fprintf(m, "\n"+format+"\n", values...)
}

// table writes nothing if there is no row.
func (m *markdown) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	escape := strings.NewReplacer("|", `\|`, "\n", " ")
	m.paragraph("| %s |\n%s|", strings.Join(header, " | "), strings.Repeat("|---", len(header)))
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(m, "| %s ", escape.Replace(cell))
		}
		m.WriteString("|\n")
	}
}

func quoted(names ...string) string { return "`" + strings.Join(names, "`, `") + "`" }

func linkTo(heading string) string {
	return fmt.Sprintf("[%s](#%s)", heading, anchorsOf("# " + heading)[0])
}
