package transcode

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/projections"
)

type definition struct {
	Ref                         string `json:"$ref"`
	Type                        string
	Items, AdditionalProperties *definition
	Properties                  map[string]definition
}

func readFromEnvironment(t *testing.T, variable string, into any) {
	if os.Getenv(variable) == "" {
		t.Skip(variable + " is not set")
	}
	encoded, err := os.ReadFile(os.Getenv(variable))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, into))
}

// leaf finds a field by its name in JSON, in an inline message too.
func (m *Message) leaf(name string) *Field {
	field := m.Field(name)
	if field != nil && field.Shape == Inline {
		return field.Message.leaf(name)
	}
	return field
}

// ofArgo3 are the fields that today's schema no longer has.
var ofArgo3 = []string{
	"CronWorkflowSpec.schedule", "Synchronization.semaphore", "Synchronization.mutex", "Template.priority", "WorkflowSpec.podPriority",
}

type schemaWalk struct {
	t           *testing.T
	definitions map[string]definition
	seen        map[*Message]bool
	fields      int
}

func (w *schemaWalk) resolve(d definition) definition {
	if name := strings.TrimPrefix(d.Ref, "#/definitions/"); name != "" {
		require.Contains(w.t, w.definitions, name)
		return w.definitions[name]
	}
	return d
}

func (w *schemaWalk) message(m *Message, d definition) {
	if wrapped := m.Wrapped(); wrapped != nil {
		w.field(m.Name, wrapped, d)
		return
	}
	if w.seen[m] || m.newScalar != nil {
		return
	}
	w.seen[m] = true
	for name, property := range d.Properties {
		field := m.leaf(name)
		if !slices.Contains(m.Unnumbered, name) && assert.NotNil(w.t, field, "%s.%s has no number", m.Name, name) {
			w.field(m.Name+"."+name, field, w.resolve(property))
		}
	}
	for name := range m.byName {
		// Kubernetes' types are of a later version than Argo's.
		if !strings.HasPrefix(m.Name, kubernetesPrefix) && !slices.Contains(ofArgo3, m.Name+"."+name) {
			assert.Contains(w.t, slices.Collect(maps.Keys(d.Properties)), name, m.Name)
		}
	}
}

var schemaTypes = map[Kind]string{
	KindString: "string", KindBytes: "string", KindBool: "boolean", KindInt32: "integer", KindInt64: "integer", KindUint64: "integer",
}

func (w *schemaWalk) field(name string, field *Field, d definition) {
	w.fields++
	switch field.Shape {
	case List:
		require.NotNil(w.t, d.Items, "%s is no list", name)
		d = w.resolve(*d.Items)
	case Map:
		require.NotNil(w.t, d.AdditionalProperties, "%s is no map", name)
		d = w.resolve(*d.AdditionalProperties)
	}
	switch field.Kind {
	case KindJSON:
	case KindMessage:
		w.message(field.Message, d)
	default:
		assert.Equal(w.t, d.Type, schemaTypes[field.Kind], name)
	}
}

func TestTheTablesHaveTheFieldsOfArgosSchema(t *testing.T) {
	var schema struct{ Definitions map[string]definition }
	readFromEnvironment(t, "ARGO_SCHEMA", &schema)
	w, messages := schemaWalk{t: t, definitions: schema.Definitions, seen: map[*Message]bool{}}, allMessages()
	for _, name := range []string{
		"Workflow", "CronWorkflow", "WorkflowTemplate", "ClusterWorkflowTemplate", "WorkflowEventBinding", "SubmitOpts",
	} {
		w.message(messages[name], w.resolve(definition{Ref: "io.argoproj.workflow.v1alpha1." + name}))
	}
	t.Logf("%d fields of %d messages", w.fields, len(w.seen))
	assert.Greater(t, w.fields, 1000)
}

type operation struct {
	OperationID string
	Parameters  []struct {
		Name   string
		Schema definition
	}
	Responses map[string]struct{ Schema definition }
}

func TestTheTablesHaveTheRequestsAndAnswersOfArgosSwagger(t *testing.T) {
	var swagger struct {
		Paths       map[string]map[string]operation
		Definitions map[string]definition
	}
	readFromEnvironment(t, "ARGO_SWAGGER", &swagger)
	operations := map[string]operation{}
	for _, byVerb := range swagger.Paths {
		for _, described := range byVerb {
			operations[described.OperationID] = described
		}
	}
	w := schemaWalk{t: t, definitions: swagger.Definitions, seen: map[*Message]bool{}}
	for path, method := range Methods() {
		_, name, _ := strings.Cut(path, ".")
		described, isDescribed := operations[strings.Replace(name, "/", "_", 1)]
		require.True(t, isDescribed, path)
		var fields []string
		for _, parameter := range described.Parameters {
			body := w.resolve(parameter.Schema)
			switch first, _, _ := strings.Cut(parameter.Name, "."); {
			case first != "body":
				fields = append(fields, first)
			case method.Request.Name == "ReceiveEvent":
				fields = append(fields, "payload")
			default:
				fields = slices.AppendSeq(fields, maps.Keys(body.Properties))
			}
		}
		assert.Equal(t, slices.Compact(slices.Sorted(slices.Values(fields))), slices.Sorted(maps.Keys(method.Request.byName)), path)
		answer := w.resolve(described.Responses["200"].Schema)
		if result, isStream := answer.Properties["result"]; isStream {
			answer = w.resolve(result)
		}
		for field := range answer.Properties {
			isKnown := method.Answer.Field(field) != nil || field == "kind" || field == "apiVersion"
			assert.True(t, isKnown, "the answer of %s lacks %s", path, field)
		}
	}
}

// neverShown are the fields of events that projections clear.
var neverShown = []string{"Parameter.tags", "Artifact.folder", "Artifact.gc", "Artifact.tags", "Inputs.result", "Inputs.exitCode"}

func checkGoType(t *testing.T, goType reflect.Type, m *Message, seen map[[2]any]bool) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, goType.Kind()) {
		goType = goType.Elem()
	}
	for m != nil && m.Wrapped() != nil {
		m = m.Wrapped().Message
	}
	if m == nil || m.newScalar != nil || goType.Kind() != reflect.Struct || seen[[2]any{goType, m}] {
		return
	}
	seen[[2]any{goType, m}] = true
	for member := range goType.Fields() {
		name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		isNeverKept := slices.Contains([]string{"Idle", "Unsupported", "ServerOwned"}, member.Type.Name()) ||
			slices.Contains(neverShown, m.Name+"."+name)
		switch {
		case member.Anonymous && name == "":
			checkGoType(t, member.Type, m, seen)
		case name == "" || name == "-" || isNeverKept || slices.Contains(m.Unnumbered, name):
		case assert.NotNil(t, m.leaf(name), "%s.%s has no number: if Argo lacks it, add `- %[2]s` in objects.txt", m.Name, name):
			checkGoType(t, member.Type, m.leaf(name).Message, seen)
		}
	}
}

func TestTheTablesHaveEveryFieldThatWakelineAnswersWith(t *testing.T) {
	messages := allMessages()
	for name, value := range map[string]any{
		"Workflow": spec.Workflow{}, "CronWorkflow": spec.CronWorkflow{}, "WorkflowTemplate": spec.WorkflowTemplate{},
		"WorkflowEventBinding": spec.WorkflowEventBinding{}, "WorkflowStatus": projections.WorkflowStatus{},
		"CronWorkflowStatus": projections.CronStatus{}, "UserInfo": wire.UserInfo{}, "Version": wire.Version{},
		"SyncLimit": wire.SyncLimit{}, "LabelKeys": wire.Labels{}, "LabelValues": wire.Labels{},
	} {
		require.Contains(t, messages, name)
		checkGoType(t, reflect.TypeOf(value), messages[name], map[[2]any]bool{})
	}
}
