package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3gen"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s *Server) openAPIRoute(router *routes) {
	document := sync.OnceValues(func() (any, error) { return router.openAPI() }) // By then the table is whole.
	router.get("/api/v1/openapi.json", anyUser, s.handle(func(*http.Request) (any, error) { return document() })).
		describe(doc{Summary: "This document.", Answer: json.RawMessage{}})
}

// openAPI describes Wakeline's own routes.
func (t *routes) openAPI() (*openapi3.T, error) {
	document := &openapi3.T{
		OpenAPI: "3.0.3", Paths: openapi3.NewPaths(),
		Info: &openapi3.Info{
			Title: "Wakeline", Version: cmp.Or(t.server.Version.Version, "unknown"),
			Description: "The routes that Wakeline adds to the REST API of Argo Workflows.",
		},
		Components: &openapi3.Components{
			Schemas: openapi3.Schemas{},
			SecuritySchemes: openapi3.SecuritySchemes{
				"token": {Value: openapi3.NewSecurityScheme().WithType("http").WithScheme("bearer")},
			},
		},
	}
	for _, own := range t.all {
		if own.doc == nil {
			continue
		}
		path := strings.Replace(own.pattern, "*", "{path}", 1)
		operation, err := own.operation(path, document.Components.Schemas)
		if err != nil {
			return nil, fmt.Errorf("describe %s %s: %w", own.method, own.pattern, err)
		}
		document.AddOperation(path, own.method, operation)
	}
	return document, nil
}

var (
	pathParameter = regexp.MustCompile(`{(\w+)}`)
	notInIDs      = regexp.MustCompile(`\W+`)
)

func (r *route) operation(path string, schemas openapi3.Schemas) (*openapi3.Operation, error) {
	operation := &openapi3.Operation{
		Summary:     r.doc.Summary,
		OperationID: strings.ToLower(r.method) + strings.TrimSuffix(notInIDs.ReplaceAllString(strings.TrimPrefix(path, "/api/v1"), "_"), "_"),
	}
	if r.needs != anyone {
		operation.Security = &openapi3.SecurityRequirements{openapi3.NewSecurityRequirement().Authenticate("token")}
	}
	if r.needs.Verb != "" {
		operation.Description = fmt.Sprintf("Needs the right to %s %s.", r.needs.Verb, r.needs.Resource)
	}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		operation.AddParameter(openapi3.NewPathParameter(match[1]).WithSchema(openapi3.NewStringSchema()))
	}
	for _, name := range slices.Sorted(maps.Keys(r.doc.Query)) {
		operation.AddParameter(openapi3.NewQueryParameter(name).WithDescription(r.doc.Query[name]).WithSchema(openapi3.NewStringSchema()))
	}
	var failure error
	content := func(value any, mediaType string, isAnswer bool) openapi3.Content {
		schema, err := schemaOf(value, schemas, isAnswer)
		failure = cmp.Or(failure, err)
		return openapi3.NewContentWithSchemaRef(schema, []string{cmp.Or(mediaType, "application/json")})
	}
	if r.doc.Body != nil {
		operation.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithContent(content(r.doc.Body, "", false))}
	}
	operation.Responses = openapi3.NewResponses(
		openapi3.WithName("200", openapi3.NewResponse().WithDescription("Done.").WithContent(content(r.doc.Answer, r.doc.ContentType, true))),
		openapi3.WithName("default", openapi3.NewResponse().WithDescription("An error.").WithContent(content(Error{}, "", true))),
	)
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
				if schema.Type = (&openapi3.Types{openapi3.TypeObject}); isAnswer {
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
