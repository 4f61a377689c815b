package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func unescaped(text string) string {
	plain, err := url.QueryUnescape(text)
	if err != nil {
		return text
	}
	return plain
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// checkNamespace takes an empty one, which stands for all.
func checkNamespace(namespace string) error {
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return invalid("%q is not the name of a namespace", expression.Abbreviate(namespace))
	}
	return nil
}

func namespaceOf(r *http.Request) string { return chi.URLParam(r, "namespace") }
func nameOf(r *http.Request) string      { return pathValue(r, "name") }

// pathValue undoes the escapes of a path, which the router leaves in only if it matched the raw path.
func pathValue(r *http.Request, key string) string {
	value := chi.URLParam(r, key)
	if plain, err := url.PathUnescape(value); err == nil && r.URL.RawPath != "" {
		return plain
	}
	return value
}

// writing is the context for a write, which goes on if the caller hangs up: a commit that nobody acts on
// would wait for its wake time.
func writing(r *http.Request) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(r.Context()), time.Minute)
}

// readBody leaves the body to be read again.
func readBody(r *http.Request, limit int) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, int64(limit)))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, invalid("the request is over %d MiB", limit>>20)
	} else if err != nil {
		return nil, invalid("the request's body did not arrive: %v", err)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}

// decodeBody reads a JSON body, which may be left out. An unknown field is a fault.
func decodeBody(r *http.Request, into any) error {
	body, err := readBody(r, spec.MaxManifestBytes)
	if err != nil || len(body) == 0 {
		return err
	}
	return spec.DecodeJSON(body, into).Err()
}

// pathFields are repeated in bodies by Argo's clients. The path's count.
type pathFields struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// manifestRequest is the body of every create, lint and update.
type manifestRequest struct {
	pathFields
	Workflow      spec.Document        `json:"workflow"`
	CronWorkflow  spec.Document        `json:"cronWorkflow"`
	Template      spec.Document        `json:"template"`
	Binding       spec.Document        `json:"binding"`
	ServerDryRun  bool                 `json:"serverDryRun"`
	CreateOptions metav1.CreateOptions `json:"createOptions"`
	InstanceID    spec.Unsupported     `json:"instanceID"`
}

// ManifestField is the field of a request's body that holds a manifest of the kind.
func ManifestField(kind events.Kind) string {
	switch kind {
	case events.KindWorkflow:
		return "workflow"
	case events.KindCron:
		return "cronWorkflow"
	case events.KindBinding:
		return "binding"
	}
	return "template"
}

// readManifest decodes a request's manifest into target, whose header it then fits to the path.
func readManifest(r *http.Request, kind events.Kind, target any, header *spec.Header) (controller.Request, error) {
	var body manifestRequest
	if err := decodeBody(r, &body); err != nil {
		return controller.Request{}, err
	}
	document := map[string]spec.Document{
		"workflow": body.Workflow, "cronWorkflow": body.CronWorkflow, "template": body.Template, "binding": body.Binding,
	}[ManifestField(kind)]
	if document.IsZero() {
		return controller.Request{}, invalid("the body must be a JSON object with the manifest in its field %q", ManifestField(kind))
	}
	request := controller.Request{
		Actor: actorOf(r), DecodeFaults: document.DecodeManifest(target),
		DryRun: body.ServerDryRun || slices.Contains(body.CreateOptions.DryRun, metav1.DryRunAll),
	}
	if request.DryRun && r.Method == http.MethodPut {
		return request, invalid("an update has no dry run; lint the manifest instead")
	}
	meta := &header.Metadata
	mismatch := func(field string, given *string, inPath string) {
		if *given != "" && *given != inPath && inPath != "" {
			request.DecodeFaults = append(request.DecodeFaults, spec.Fault{Path: field, Message: strconv.Quote(*given) + " is not the request's " + strconv.Quote(inPath)})
		}
		*given = inPath
	}
	if mismatch("metadata.namespace", &meta.Namespace, namespaceOf(r)); nameOf(r) != "" {
		mismatch("metadata.name", &meta.Name, nameOf(r))
	}
	return request, nil
}

// queryReader reads typed values from a query, and keeps the first error.
type queryReader struct {
	url.Values
	err error
}

func parsed[T any](q *queryReader, key string, parse func(string) (T, error)) (value T) {
	if text := q.Get(key); text != "" {
		var err error
		if value, err = parse(text); err != nil && q.err == nil {
			q.err = invalid("%s: %v", key, err)
		}
	}
	return value
}

func (q *queryReader) boolean(key string) bool { return parsed(q, key, strconv.ParseBool) }

func (q *queryReader) count(key string) int {
	return int(parsed(q, key, func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 31) }))
}

func (q *queryReader) time(key string) time.Time {
	return parsed(q, key, func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) })
}
