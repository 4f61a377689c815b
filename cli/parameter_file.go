package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/wakeline/wakeline/client/manifestfile"
)

// readParameterFile gives the entries of a mapping in YAML or JSON, as NAME=VALUE.
func readParameterFile(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	content, err := manifestfile.ReadInput(file, path)
	if err != nil {
		return nil, err
	}
	pairs, err := parseParameters(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return pairs, nil
}

func parseParameters(content []byte) (pairs []string, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var values map[string]yaml.Node
		if err := decoder.Decode(&values); errors.Is(err, io.EOF) {
			return pairs, nil
		} else if err != nil {
			return nil, err
		}
		if len(pairs) > 0 && len(values) > 0 {
			return nil, errors.New("it has several documents, and must have one mapping of names to values")
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			value, err := parameterText(new(values[name]))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			pairs = append(pairs, name+"="+value)
		}
	}
}

// parameterText keeps a scalar as it is written, so that 1.10 and 007 stay so. A list or a mapping becomes JSON.
func parameterText(node *yaml.Node) (string, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.ShortTag() == "!!null" {
		return "", errors.New(`it has no value; write "" for an empty one`)
	}
	if node.Kind == yaml.ScalarNode {
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return "", err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return string(bytes.TrimSpace(text.Bytes())), err
}
