package spec

import (
	"cmp"
	"encoding/json"
	"reflect"

	"github.com/wakeline/wakeline/events"
)

// Kinds are those of manifests.
var Kinds = []events.Kind{
	events.KindWorkflow, events.KindCron, events.KindTemplate, events.KindClusterTemplate, events.KindBinding, events.KindNotifier,
}

// Schema is a JSON Schema, of draft 7.
type Schema struct {
	Draft       string   `json:"$schema,omitempty"`
	Title       string   `json:"title,omitempty"`
	Ref         string   `json:"$ref,omitempty"`
	Description string   `json:"description,omitempty"`
	Type        []string `json:"type,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	// DoNotSuggest is a keyword of editors', for a field that is taken and should not be written.
	DoNotSuggest bool `json:"doNotSuggest,omitempty"`

	Properties           map[string]*Schema `json:"properties,omitempty"`
	Required             []string           `json:"required,omitempty"`
	AdditionalProperties *Schema            `json:"additionalProperties,omitempty"`
	Items                *Schema            `json:"items,omitempty"`
	// Not is the empty schema in one that nothing fits.
	Not   *Schema   `json:"not,omitempty"`
	AllOf []*Schema `json:"allOf,omitempty"`
	If    *Schema   `json:"if,omitempty"`
	Then  *Schema   `json:"then,omitempty"`

	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

// DefinitionPrefix comes before a definition's name in a reference.
const DefinitionPrefix = "#/definitions/"

// ManifestSchema has the fields that the decoder reads, for every kind. It knows none of validation's rules.
func ManifestSchema() *Schema {
	root := &Schema{
		Draft: "http://json-schema.org/draft-07/schema#", Title: "A manifest for Wakeline", Type: []string{"object"},
		Required: []string{"kind"}, Properties: map[string]*Schema{"kind": {}}, Definitions: map[string]*Schema{},
	}
	for _, kind := range Kinds {
		root.Properties["kind"].Enum = append(root.Properties["kind"].Enum, string(kind))
		root.AllOf = append(root.AllOf, &Schema{
			If:   &Schema{Properties: map[string]*Schema{"kind": {Enum: []string{string(kind)}}}},
			Then: root.describe(reflect.TypeOf(valueOfKind(kind))),
		})
	}
	return root
}

// describeUnread gives nil for a type whose value counts.
func describeUnread(t reflect.Type) *Schema {
	switch t {
	case reflect.TypeFor[ServerOwned]():
		return &Schema{Description: "The server's own. It is not read.", DoNotSuggest: true}
	case reflect.TypeFor[Idle]():
		return &Schema{Description: "Does nothing, as under Argo.", DoNotSuggest: true}
	case reflect.TypeFor[Unsupported](), reflect.TypeFor[RefusedStore]():
		return &Schema{Description: "Not supported by Wakeline.", DoNotSuggest: true}
	}
	return nil
}

// describe adds each struct to the root's definitions. A field may always be left empty.
func (s *Schema) describe(t reflect.Type) *Schema {
	if unread := describeUnread(t); unread != nil {
		return unread
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return s.describe(t.Elem())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return &Schema{}
	case kind == reflect.Struct:
		return s.describeStruct(t)
	case kind == reflect.Map:
		return &Schema{Type: []string{"object", "null"}, AdditionalProperties: s.describe(t.Elem())}
	case kind == reflect.String || t == reflect.TypeFor[[]byte]():
		return &Schema{Type: []string{"string", "number", "boolean", "null"}}
	case kind == reflect.Slice:
		return &Schema{Type: []string{"array", "null"}, Items: s.describe(t.Elem())}
	case kind == reflect.Bool:
		return &Schema{Type: []string{"boolean", "string", "null"}}
	}
	return &Schema{Type: []string{"number", "string", "null"}}
}

func (s *Schema) describeStruct(t reflect.Type) *Schema {
	name := definitionName(t)
	if s.Definitions[name] == nil {
		definition := &Schema{
			Type: []string{"object", "null"}, Properties: map[string]*Schema{}, AdditionalProperties: &Schema{Not: &Schema{}},
		}
		s.Definitions[name] = definition
		for field, index := range fieldsOf(t) {
			property := s.describe(t.FieldByIndex(index).Type)
			property.Description = cmp.Or(property.Description, fieldMeanings()[meaningKey(t, field)])
			definition.Properties[field] = property
		}
		for field := range formerFields[t] {
			definition.Properties[field] = &Schema{Description: "From an earlier Argo.", DoNotSuggest: true}
		}
	}
	return &Schema{Ref: DefinitionPrefix + name}
}
