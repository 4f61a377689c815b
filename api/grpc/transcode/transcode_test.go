package transcode

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
)

const roomy = 8 << 20

func toJSON(t *testing.T, m *Message, encoded []byte) string {
	t.Helper()
	document, err := m.ToJSON(encoded, roomy)
	require.NoError(t, err, m.Name)
	return string(document)
}

func fromJSON(t *testing.T, m *Message, document string) []byte {
	t.Helper()
	encoded := m.FromJSON([]byte(document))
	require.Empty(t, encoded.Lost, m.Name)
	return encoded.Bytes
}

func TestEveryFieldComesBackAsItWent(t *testing.T) {
	for name, m := range allMessages() {
		isLarge := strings.Contains(name, "Workflow") && !slices.Contains([]string{"Workflow", "CronWorkflow"}, name)
		if !isLarge { // Those are made of these two.
			sample := sampleOf(m)
			assert.JSONEq(t, sample, toJSON(t, m, fromJSON(t, m, sample)), name)
		}
	}
}

// The tags that the messages are made from could be wrong. The generated methods are what clients use.
func TestKubernetesTypesAreWrittenAsByTheirOwnMethods(t *testing.T) {
	type generated interface {
		Marshal() ([]byte, error)
		Unmarshal([]byte) error
	}
	messages := allMessages()
	for _, value := range kubernetesTypes {
		goType := reflect.TypeOf(value)
		m := messages[kubernetesPrefix+goType.Name()]
		require.NotNil(t, m, "no table names %s", goType)
		sample, expected, read := sampleOf(m), reflect.New(goType).Interface(), reflect.New(goType).Interface()
		require.NoError(t, json.Unmarshal([]byte(sample), expected))
		theirs, err := expected.(generated).Marshal()
		require.NoError(t, err)
		assert.JSONEq(t, sample, toJSON(t, m, theirs), m.Name)
		require.NoError(t, read.(generated).Unmarshal(fromJSON(t, m, sample)))
		again, err := read.(generated).Marshal()
		require.NoError(t, err)
		assert.Equal(t, theirs, again, m.Name)
	}
}

// nest puts a message inside fields of those numbers, the outermost first.
func nest(inner []byte, numbers ...protowire.Number) []byte {
	for _, number := range slices.Backward(numbers) {
		inner = append(AppendStart(nil, number, len(inner)), inner...)
	}
	return inner
}

func text(number protowire.Number, value string) []byte { return AppendText(nil, number, value) }

func varint(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

// The numbers that lead from a request to a spec, and to its first template.
func inSpec(inner ...[]byte) []byte     { return nest(slices.Concat(inner...), 2, 2) }
func inTemplate(inner ...[]byte) []byte { return inSpec(nest(slices.Concat(inner...), 1)) }

func TestWhatOtherClientsMayWrite(t *testing.T) {
	for expected, encoded := range map[string][]byte{
		// Go's clients send every field that is no pointer.
		`{}`: inSpec(text(2, ""), nest(nil, 3)),
		`{"spec":{"parallelism":0,"suspend":false}}`:                       inSpec(varint(7, 0), varint(9, 0)),
		`{"spec":{"priority":-1}}`:                                         inSpec(varint(20, 1<<64-1)),
		`{"spec":{"templates":[{"name":"a"},{}],"entrypoint":"a"}}`:        inSpec(nest(text(1, "a"), 1), text(2, "a"), nest(nil, 1)),
		`{"spec":{"nodeSelector":{"a":"","":"b"}}}`:                        inSpec(nest(text(1, "a"), 10), nest(text(2, "b"), 10)),
		`{"spec":{"securityContext":{"supplementalGroups":[1,2,3]}}}`:      inSpec(nest(slices.Concat(text(4, "\x01\x02"), varint(4, 3)), 26)),
		`{"spec":{"templates":[{"steps":[[]],"suspend":{}}]}}`:             inTemplate(nest(nil, 11), nest(nil, 16)),
		`{"spec":{"templates":[{"steps":[[{"withItems":[null,1.10]}]]}]}}`: inTemplate(nest(slices.Concat(nest(nil, 5), nest(text(1, "1.10"), 5)), 11, 1)),
		`{"spec":{"entrypoint":"\u0000\"\\\n\t<é"}}`:                       inSpec(text(2, "\x00\"\\\n\t<é")),
		`{"metadata":{"name":"a"}}`:                                        nest(slices.Concat(text(1, "a"), text(15, ""), nest(nil, 8)), 2, 1),
	} {
		assert.Equal(t, `{"workflow":`+expected+`}`, toJSON(t, Methods()[createWorkflow].Request, encoded))
	}
}

func TestWhatCannotBeReadIsRefusedWithItsPath(t *testing.T) {
	var deep []byte
	for range 100 {
		deep = nest(deep, 15, 2, 14) // A template's DAG's task's inline template.
	}
	for expected, encoded := range map[string][]byte{
		"unknown field number 99":                                          varint(99, 1),
		"workflow.spec: unknown field number 46":                           inSpec(text(46, "")),
		"workflow.spec.templates[0].container: unknown field number 500":   inTemplate(nest(text(500, "a"), 12)),
		"workflow.spec.templates[0].script: unknown field number 500":      inTemplate(nest(text(500, "a"), 13, 1)),
		"templates[0].activeDeadlineSeconds: unknown field number 4":       inTemplate(nest(varint(4, 1), 21)),
		"workflow.spec.nodeSelector: unknown field number 3":               inSpec(nest(text(3, "a"), 10)),
		"workflow.spec: field number 2 is given twice":                     inSpec(text(2, "a"), text(2, "b")),
		"workflow.spec.entrypoint: has a value of another type":            inSpec(varint(2, 0)),
		"workflow.spec.entrypoint: is not UTF-8":                           inSpec(text(2, "\xff")),
		"workflow.spec: is not protobuf":                                   inSpec([]byte{0x12, 5, 'a'}),
		"workflow.spec.templates[0].steps[0][0].withItems[0]: is not JSON": inTemplate(nest(text(1, `1],"when":["a"`), 11, 1, 5)),
		"container.resources.limits[cpu]: quantities must match":           inTemplate(nest(slices.Concat(text(1, "cpu"), nest(text(1, "x"), 2)), 12, 8, 1)),
		"the manifest is nested more than 100 deep":                        inTemplate(deep),
		"the request is too large":                                         inSpec(text(2, strings.Repeat("\x00", roomy/5))),
	} {
		_, err := Methods()[createWorkflow].Request.ToJSON(encoded, roomy)
		assert.ErrorContains(t, err, expected)
	}
}

func TestWhatAnAnswerCannotHoldIsNamed(t *testing.T) {
	workflow := Methods()[getWorkflow].Answer
	encoded := workflow.FromJSON([]byte(`{"kind": "Workflow", "status": {"finishedAt": null, "earlierRuns": [], "phase": "Running"},
		"spec": {"new": 1, "priority": 3000000000, "volumes": [{"name": "a"}, 1], "templates": [{"script": {"image": "a", "odd": 1}}]}}`))
	assert.Equal(t, []string{"WorkflowSpec.new", "WorkflowSpec.priority", "WorkflowSpec.volumes", "ScriptTemplate.odd"}, encoded.Lost)
	assert.JSONEq(t, `{"spec": {"templates": [{"script": {"image": "a"}}]}, "status": {"phase": "Running"}}`, toJSON(t, workflow, encoded.Bytes))
}

func FuzzRequest(f *testing.F) {
	request := Methods()[createWorkflow].Request
	f.Add(inTemplate(text(1, "a"), nest(text(1, "1.10"), 11, 1, 5), nest(varint(2, 1), 21)))
	f.Add(inSpec(nest(text(1, "a"), 10), nest(text(4, "\x01\x02"), 26)))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if document, err := request.ToJSON(encoded, roomy); err == nil {
			require.True(t, json.Valid(document), "%s", document)
		}
	})
}

func BenchmarkAWorkflowOf10000Nodes(b *testing.B) {
	nodes := make([]string, 10_000)
	for i := range nodes {
		nodes[i] = fmt.Sprintf(`"large-%[1]d":{"id":"large-%[1]d","name":"large[0].each(%[1]d:%[1]d)","displayName":"each(%[1]d:%[1]d)",`+
			`"type":"Pod","templateName":"work","templateScope":"local/large","phase":"Succeeded","boundaryID":"large","progress":"1/1",`+
			`"startedAt":"2026-03-01T04:30:09Z","finishedAt":"2026-03-01T04:30:19Z","children":["large-1"],"outputs":{"exitCode":"0"}}`, i)
	}
	document, workflow := []byte(`{"status":{"nodes":{`+strings.Join(nodes, ",")+`}}}`), Methods()[getWorkflow].Answer
	b.SetBytes(int64(len(document)))
	b.ReportAllocs()
	for b.Loop() {
		require.Empty(b, workflow.FromJSON(document).Lost)
	}
}
