package rest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3gen"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
)

// OpenAPI describes Wakeline's own routes.
func OpenAPI(routes []*web.Route, version wire.Version) (*openapi3.T, error) {
	document := &openapi3.T{
		OpenAPI: "3.0.3", Paths: openapi3.NewPaths(),
		Info: &openapi3.Info{
			Title: "Wakeline", Version: cmp.Or(version.Version, "unknown"),
			Description: "The routes that Wakeline adds to the REST API of Argo Workflows.",
		},
		Components: &openapi3.Components{
			Schemas: openapi3.Schemas{},
			SecuritySchemes: openapi3.SecuritySchemes{
				"token": {Value: openapi3.NewSecurityScheme().WithType("http").WithScheme("bearer")},
			},
		},
	}
	for _, own := range routes {
		if own.Doc == nil {
			continue
		}
		path := strings.Replace(own.Pattern, "*", "{path}", 1)
		operation, err := operationOf(own, path, document.Components.Schemas)
		if err != nil {
			return nil, fmt.Errorf("describe %s %s: %w", own.Method, own.Pattern, err)
		}
		document.AddOperation(path, own.Method, operation)
	}
	return document, nil
}

var (
	pathParameter = regexp.MustCompile(`{(\w+)}`)
	notInIDs      = regexp.MustCompile(`\W+`)
)

func operationOf(r *web.Route, path string, schemas openapi3.Schemas) (*openapi3.Operation, error) {
	id := strings.TrimSuffix(notInIDs.ReplaceAllString(strings.TrimPrefix(path, "/api/v1"), "_"), "_")
	operation := &openapi3.Operation{Summary: r.Doc.Summary, OperationID: strings.ToLower(r.Method) + id}
	if r.Takes != web.None {
		operation.Security = &openapi3.SecurityRequirements{openapi3.NewSecurityRequirement().Authenticate("token")}
	}
	if r.Doc.Needs.Verb != "" {
		operation.Description = fmt.Sprintf("Needs the right to %s %s.", r.Doc.Needs.Verb, r.Doc.Needs.Resource)
	}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		operation.AddParameter(openapi3.NewPathParameter(match[1]).WithSchema(openapi3.NewStringSchema()))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Doc.Query)) {
		parameter := openapi3.NewQueryParameter(name).WithDescription(r.Doc.Query[name])
		operation.AddParameter(parameter.WithSchema(openapi3.NewStringSchema()))
	}
	var failure error
	content := func(value any, mediaType string, isAnswer bool) openapi3.Content {
		schema, err := schemaOf(value, schemas, isAnswer)
		failure = cmp.Or(failure, err)
		return openapi3.NewContentWithSchemaRef(schema, []string{cmp.Or(mediaType, "application/json")})
	}
	if r.Doc.Body != nil {
		body := openapi3.NewRequestBody().WithContent(content(r.Doc.Body, "", false))
		operation.RequestBody = &openapi3.RequestBodyRef{Value: body}
	}
	done := openapi3.NewResponse().WithDescription("Done.").WithContent(content(r.Doc.Answer, r.Doc.ContentType, true))
	failed := openapi3.NewResponse().WithDescription("An error.").WithContent(content(wire.Error{}, "", true))
	operation.Responses = openapi3.NewResponses(openapi3.WithName("200", done), openapi3.WithName("default", failed))
	return operation, failure
}

// schemaOf adds to schemas the types that contain themselves. Only an answer has fields that are always there.
func schemaOf(value any, schemas openapi3.Schemas, isAnswer bool) (*openapi3.SchemaRef, error) {
	if value == nil {
		return openapi3.NewStringSchema().NewRef(), nil
	}
	return openapi3gen.NewSchemaRefForValue(value, schemas, openapi3gen.SchemaCustomizer(
		func(_ string, t reflect.Type, _ reflect.StructTag, schema *openapi3.Schema) error {
			switch {
			case t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[metav1.Time]():
				*schema = *openapi3.NewDateTimeSchema().WithNullable()
			case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) || t.Kind() == reflect.Interface:
				*schema = openapi3.Schema{Nullable: true} // Its Go type says nothing of its JSON.
			case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
				schema.Nullable = true
			case t.Kind() == reflect.Struct:
				schema.Type = &openapi3.Types{openapi3.TypeObject}
				if isAnswer {
					schema.Required = alwaysWritten(t, schema)
				}
			}
			return nil
		}))
}

func alwaysWritten(t reflect.Type, schema *openapi3.Schema) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if schema.Properties[name] != nil && !strings.Contains(options, "omit") && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
