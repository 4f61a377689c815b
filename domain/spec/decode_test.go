package spec_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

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
		"switched-off fields": clean + "  metrics: null\n",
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
  priority: 1
  priority: 2
  templates:
  - kontainer: {}
    archiveLocation: {plugin: {name: p}}
    script: {args: echo, image: {{workflow.name}}, resources: {limits: {memory: 5 gigs}}}`)
	assert.Equal(t, `spec.priority: is given twice
spec.entryPoint: unknown field; did you mean "entrypoint"?
spec.parallelism: "1.5" is not a whole number
spec.templates[0].kontainer: unknown field; did you mean "container"?
spec.templates[0].archiveLocation.plugin: not supported by Wakeline; use s3, gcs, azure or http, or copy the files in the step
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
	for _, c := range languageCases {
		f.Add(manifestOf(c.settings, c.main))
	}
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

func TestInputPastALimitIsRefusedByThatLimit(t *testing.T) {
	list := func(count int, element string) string { return "[" + strings.Repeat(element+",", count) + "]" }
	steps := func(step string) string { return "templates: [{name: m, steps: [" + step + "]}]" }
	for settings, want := range map[string]string{
		"podSpecPatch: " + strings.Repeat("x", spec.MaxManifestBytes):                                   "over 8 MiB",
		"templates: [&t {sidecars: " + list(2000, "{}") + "}, " + list(1000, "*t")[1:]:                  "too many objects",
		steps("[{withItems: " + strings.Repeat("[", 101) + strings.Repeat("]", 101) + "}]"):             "nested more than 100 deep",
		steps(list(spec.MaxCalls+1, "{}")):                                                              "more than 20000 steps",
		steps("[{withItems: " + list(spec.MaxLoopItems+1, "1") + "}]"):                                  "100000 items",
		steps("[{withSequence: {start: '-9223372036854775808', end: '9223372036854775807'}}]"):          "100000 items",
		"templateDefaults: {timeout: " + strings.Repeat("x", 1<<20) + "}, templates: " + list(40, "{}"): "over 32 MiB once copied into 40 templates",
	} {
		workflow, faults := decode[spec.Workflow](t, "{metadata: {name: a}, spec: {"+settings+"}}")
		if len(faults) == 0 {
			faults = spec.ValidateWorkflow(workflow, nil)
		}
		assert.Contains(t, faults.Error(), want)
	}
	for text, want := range map[string]string{
		strings.Repeat("[", 1<<20): "exceeded max depth", strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested more than 100 deep",
		strings.Repeat(" ", spec.MaxFileBytes+1): "over 64 MiB",
	} {
		_, err := spec.ReadDocuments([]byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestAnyTextSurvivesAsJSONAndAsYAML(t *testing.T) {
	awkward := rapid.SampledFrom([]string{"1.10", "no", "null", "~", "0x1F", "<<", "*a", "{{a}}", "a: b", "a\n", "\x00", "2030-01-02"})
	text := rapid.OneOf(rapid.StringMatching(`[ -~é🙂]*`), awkward)
	rapid.Check(t, func(t *rapid.T) {
		want := spec.Parameter{Name: text.Draw(t, "name"), Value: new(text.Draw(t, "value")), Enum: rapid.SliceOfN(text, 1, 3).Draw(t, "enum")}
		for _, marshal := range []func(any) ([]byte, error){json.Marshal, yaml.Marshal} {
			encoded, err := marshal(map[string]any{"name": want.Name, "value": want.Value, "enum": want.Enum})
			require.NoError(t, err)
			documents, err := spec.ReadDocuments(encoded)
			require.NoError(t, err)
			var got spec.Parameter
			require.Empty(t, documents[0].Decode(&got))
			require.Equal(t, want, got)
		}
	})
}

func TestASyntaxErrorNamesWhatCopyingLeftBehind(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\n" + clean + "```\n":                      "line 1 is a Markdown code fence",
		strings.Replace(clean, "  parall", "\tparall", 1):  "line 5 is indented with a tab",
		strings.Replace(clean, "kind: ", "kind:\u00a0", 1): "line 1 has a no-break space",
	} {
		_, err := spec.ReadDocuments([]byte(text))
		require.ErrorContains(t, err, want)
	}
}
