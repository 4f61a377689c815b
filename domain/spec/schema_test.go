package spec_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
)

type definition struct {
	Ref                         string `json:"$ref"`
	Items, AdditionalProperties *definition
	Properties                  map[string]definition
}

// schemaWalk sets each field of a schema in turn, inside the JSON that leads to it.
type schemaWalk struct {
	t           *testing.T
	definitions map[string]definition
	manifest    func() any
	// entered counts the definitions that the walk is inside of. A template is seen once more, inline.
	entered          map[string]int
	checked, refused int
}

func (w *schemaWalk) walk(d definition, before, after string) {
	if name := strings.TrimPrefix(d.Ref, "#/definitions/"); name != "" && w.entered[name] < 2 {
		require.Contains(w.t, w.definitions, name)
		w.entered[name]++
		w.walk(w.definitions[name], before, after)
		w.entered[name]--
	}
	if d.Items != nil {
		w.walk(*d.Items, before+"[", "]"+after)
	}
	if d.AdditionalProperties != nil {
		w.walk(*d.AdditionalProperties, before+`{"key":`, "}"+after)
	}
	for name, property := range d.Properties {
		before, after := before+`{"`+name+`":`, "}"+after
		w.checked++
		// Any other fault is of the value, or says that the schema's shape is not ours.
		switch faults := spec.DecodeJSON([]byte(before+"true"+after), w.manifest()); {
		case len(faults) > 0 && (!strings.HasSuffix(faults[0].Path, name) || strings.Contains(faults[0].Message, "unknown field")):
			w.t.Errorf("%s is neither read nor refused by name: %v", before, faults)
		case strings.Contains(faults.Error(), "not supported by Wakeline"):
			w.refused++
		case before != `{"status":`: // It is the server's.
			w.walk(property, before, after)
		}
	}
}

// ARGO_SCHEMA names Argo's JSON schema, which this repository holds no copy of.
func TestEveryFieldOfArgosSchemaIsReadOrRefusedByName(t *testing.T) {
	if os.Getenv("ARGO_SCHEMA") == "" {
		t.Skip("ARGO_SCHEMA is not set")
	}
	encoded, err := os.ReadFile(os.Getenv("ARGO_SCHEMA"))
	require.NoError(t, err)
	var schema struct{ Definitions map[string]definition }
	require.NoError(t, json.Unmarshal(encoded, &schema))
	for kind, manifest := range map[string]func() any{
		"Workflow":                func() any { return &spec.Workflow{} },
		"WorkflowTemplate":        func() any { return &spec.WorkflowTemplate{} },
		"ClusterWorkflowTemplate": func() any { return &spec.WorkflowTemplate{} },
		"CronWorkflow":            func() any { return &spec.CronWorkflow{} },
		"WorkflowEventBinding":    func() any { return &spec.WorkflowEventBinding{} },
		"ArtifactRepository":      func() any { return &spec.Repository{} },
		"SubmitOpts":              func() any { return &spec.SubmitOptions{} },
	} {
		w := schemaWalk{t: t, definitions: schema.Definitions, manifest: manifest, entered: map[string]int{}}
		w.walk(definition{Ref: "io.argoproj.workflow.v1alpha1." + kind}, "", "")
		t.Logf("%s: %d places, of which %d are refused", kind, w.checked, w.refused)
		assert.Greater(t, w.checked, w.refused)
	}
}
