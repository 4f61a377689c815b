package resource

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/protocol"
)

// filterTimeout ends a jq filter that loops for ever.
const filterTimeout = 30 * time.Second

// reader takes a value from an object, and says whether there was one.
type reader func(ctx context.Context, object *unstructured.Unstructured) (value string, found bool, err error)

type output struct {
	pod.ResourceOutput
	read reader
}

func parseOutputs(declared []pod.ResourceOutput) ([]output, error) {
	outputs := make([]output, len(declared))
	for i, one := range declared {
		parse, field, source := parseJSONPath, "jsonPath", one.JSONPath
		if source == "" {
			parse, field, source = parseFilter, "jqFilter", one.JQFilter
		}
		read, err := parse(source)
		if err != nil {
			return nil, fmt.Errorf("outputs.parameters.%s.valueFrom.%s: %w", one.Name, field, err)
		}
		outputs[i] = output{one, read}
	}
	return outputs, nil
}

// writeOutputs writes all that it can, and gives the faults of the others.
func writeOutputs(ctx context.Context, outputs []output, acted result) error {
	var faults []error
	subject := acted.subject()
	for _, output := range outputs {
		value, found, err := "", false, error(nil)
		if subject != nil {
			value, found, err = output.read(ctx, subject)
		}
		if !found && output.Default != nil {
			value = *output.Default
		}
		if err == nil {
			err = os.WriteFile(output.Path, []byte(value+"\n"), 0o600) // The shim takes one newline off.
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("outputs.parameters.%s: %w", output.Name, err))
		}
	}
	return errors.Join(faults...)
}

// subject is what outputs are read from: the object, a List of them, or nil if there is neither.
func (r result) subject() *unstructured.Unstructured {
	if r.listed || len(r.objects) > 1 {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion("v1")
		list.SetKind("List")
		for _, object := range r.objects {
			list.Items = append(list.Items, *object)
		}
		return &unstructured.Unstructured{Object: list.UnstructuredContent()}
	}
	if len(r.objects) == 0 {
		return nil
	}
	return r.objects[0]
}

func parseJSONPath(source string) (reader, error) {
	path := jsonpath.New("").AllowMissingKeys(true)
	return func(_ context.Context, object *unstructured.Unstructured) (string, bool, error) {
		results, err := path.FindResults(object.Object)
		if err != nil {
			return "", false, err
		}
		var text strings.Builder
		found := false
		for _, values := range results {
			found = found || len(values) > 0
			if err := path.PrintResults(&text, values); err != nil {
				return "", false, err
			}
		}
		return text.String(), found, nil
	}, path.Parse(source)
}

func parseFilter(source string) (reader, error) {
	query, err := gojq.Parse(source)
	if err != nil {
		return nil, err
	}
	code, err := gojq.Compile(query)
	return func(ctx context.Context, object *unstructured.Unstructured) (string, bool, error) {
		// gojq takes the numbers that encoding/json gives, and not Kubernetes' int64.
		encoded, err := object.MarshalJSON()
		if err != nil {
			return "", false, err
		}
		var input any
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		if err := decoder.Decode(&input); err != nil {
			return "", false, err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, filterTimeout,
			fmt.Errorf("the filter ran for more than %s", filterTimeout))
		defer cancel()
		value, found, err := linesOf(code.RunWithContext(ctx, input))
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return value, found, err
	}, err
}

// linesOf prints as jq --raw-output --compact-output does.
func linesOf(values gojq.Iter) (text string, found bool, err error) {
	var lines strings.Builder
	for value, more := values.Next(); more; value, more = values.Next() {
		found = found || value != nil
		switch value := value.(type) {
		case error:
			return "", false, value
		case string:
			lines.WriteString(value + "\n")
		default:
			if err := json.NewEncoder(&lines).Encode(value); err != nil {
				return "", false, err
			}
		}
		if lines.Len() > protocol.MaxParameterBytes {
			return "", false, fmt.Errorf("a step's output parameters may have %d MiB in all", protocol.MaxParameterBytes>>20)
		}
	}
	return strings.TrimSpace(lines.String()), found, nil
}
