package spec_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/wakeline/wakeline/domain/spec"
)

func decode[T any](t *testing.T, text string) (*T, spec.Faults) {
	t.Helper()
	documents, err := spec.ReadDocuments([]byte(text))
	require.NoError(t, err)
	require.Len(t, documents, 1)
	manifest := new(T)
	return manifest, documents[0].Decode(manifest)
}

const clean = `kind: Workflow
metadata: {name: a}
spec:
  entrypoint: one
  parallelism: 2
  arguments: {parameters: [{name: version, value: "1.10"}, {name: flag, value: "no"}, {name: day, value: "2030-01-02"}]}
  templates:
  - name: one
    script:
      image: busybox
      stdin: true
      source: |
        echo 🙂
        exit 0
  - name: two
    script: {image: busybox, stdin: true, source: other}
`

func TestAManifestAsPeopleSaveItReadsTheSame(t *testing.T) {
	want, faults := decode[spec.Workflow](t, clean)
	require.Empty(t, faults)
	asJSON, err := json.MarshalIndent(want, "", "\t")
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":                 "\ufeff" + clean,
		"UTF-16":              utf16,
		"empty documents":     "# first\n---\n---\n" + clean + "---\n# last\n",
		"unquoted scalars":    strings.ReplaceAll(clean, `"`, ""),
		"quoted and YAML 1.1": strings.NewReplacer("parallelism: 2", `parallelism: "2"`, "stdin: true", "stdin: yes").Replace(clean),
		"anchors":             strings.NewReplacer("    script:\n", "    script: &base\n", "image: busybox, stdin: true,", "<<: *base,").Replace(clean),
		"JSON":                "\ufeff" + strings.ReplaceAll(string(asJSON), "🙂", `\ud83d\ude42`),
		"exported":            clean + "status: {phase: Succeeded, nodes: {a: {}}}\n",
		"switched-off fields": clean + "  executorPlugins: []\n  metrics: null\n",
	} {
		got, faults := decode[spec.Workflow](t, text)
		assert.Empty(t, faults, name)
		assert.Equal(t, want, got, name)
	}
}

func TestDecodingReportsEveryFaultByItsPath(t *testing.T) {
	_, faults := decode[spec.Workflow](t, `
spec:
  entryPoint: a
  parallelism: 1.5
  executorPlugins: [{}]
  priority: 1
  priority: 2
  templates:
  - kontainer: {}
    plugin: {}
    script: {args: echo, image: {{workflow.name}}, resources: {limits: {memory: 5 gigs}}}`)
	assert.Equal(t, `spec.priority: is given twice
spec.entryPoint: unknown field; did you mean "entrypoint"?
spec.parallelism: "1.5" is not a whole number
spec.executorPlugins: not supported by Wakeline
spec.templates[0].kontainer: unknown field; did you mean "container"?
spec.templates[0].plugin: not supported by Wakeline
spec.templates[0].script.args: "echo" is not a list
spec.templates[0].script.image: is a map, not text; put quotes around JSON, and around a value that starts with {{
spec.templates[0].script.resources.limits[memory]: "5 gigs" is not a valid quantity`, faults.Error())
}

func TestAliasesCannotExpandWithoutBound(t *testing.T) {
	bomb := "withItems:\n- &l0 [x, x, x, x, x, x, x, x, x]\n"
	for level := 1; level < 12; level++ {
		bomb += fmt.Sprintf("- &l%d [%s]\n", level, strings.Repeat(fmt.Sprintf("*l%d,", level-1), 9))
	}
	_, faults := decode[spec.Step](t, bomb)
	assert.Contains(t, faults.Error(), "over 8 MiB")
	_, faults = decode[spec.Step](t, "withItems: &self [*self]")
	assert.Contains(t, faults.Error(), "nested more than 100 deep")
}

func TestItemsKeepTheirDigitsAndGetArgosLabels(t *testing.T) {
	step, faults := decode[spec.Step](t, `withItems: [9007199254740993, 3.10, "a (b)", {z: [1], a: x}, [p, 2], true, null]`)
	require.Empty(t, faults)
	var texts, labels []string
	for _, item := range step.WithItems {
		texts, labels = append(texts, spec.ItemText(item)), append(labels, spec.ItemLabel(item))
	}
	assert.Equal(t, []string{"9007199254740993", "3.10", "a (b)", `{"a":"x","z":[1]}`, `["p",2]`, "true", "null"}, texts)
	assert.Equal(t, []string{"9007199254740993", "3.10", "a b", "a:x,z:[1]", "[p 2]", "true", "null"}, labels)
}

func FuzzManifest(f *testing.F) {
	f.Add(clean)
	f.Add(`{spec: {entrypoint: m, podGC: {}, templates: [{name: m, dag: {tasks: [{name: a, template: m, depends: a, withSequence: {end: 2}}]}}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := spec.ReadDocuments([]byte(text))
		for _, document := range documents {
			var workflow spec.Workflow
			if faults := document.Decode(&workflow).With(spec.ValidateWorkflow(&workflow, nil)); len(faults) == 0 {
				encoded, err := json.Marshal(workflow)
				require.NoError(t, err)
				require.NoError(t, json.Unmarshal(encoded, &spec.Workflow{}), "what is accepted can be read back")
			}
		}
	})
}
