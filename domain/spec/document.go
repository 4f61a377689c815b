package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxManifestBytes bounds one manifest, before and after its YAML aliases are expanded.
	MaxManifestBytes = 8 << 20
	// MaxFileBytes bounds a file of several.
	MaxFileBytes    = 64 << 20
	maxDecodedBytes = 128 << 20
	maxNesting      = 100
)

var errTooDeep = fmt.Errorf("the manifest is nested more than %d deep", maxNesting)

// Document is one object of a file, parsed but not yet given a type. As a field, it holds a manifest
// inside a request, so that the manifest's faults have paths of their own.
type Document struct{ root *yaml.Node }

// IsZero reports whether a field of this type was not given.
func (d Document) IsZero() bool { return d.root == nil }

// Kind is the document's `kind`, or empty.
func (d Document) Kind() string {
	for i := 0; d.root.Kind == yaml.MappingNode && i+1 < len(d.root.Content); i += 2 {
		if d.root.Content[i].Value == "kind" {
			return d.root.Content[i+1].Value
		}
	}
	return ""
}

// ReadDocuments parses a file of YAML documents, or of JSON. Empty documents are left out.
func ReadDocuments(file []byte) ([]Document, error) {
	if len(file) > MaxFileBytes {
		return nil, fmt.Errorf("the file is over %d MiB", MaxFileBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), file)
	if err != nil {
		return nil, fmt.Errorf("the file is not UTF-8 text: %w", err)
	}
	// YAML does not take all of JSON: not surrogate pairs, for one.
	if json.Valid(text) {
		document, err := ReadJSON(text)
		return []Document{document}, err
	}
	var documents []Document
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, withLikelyCause(err, text)
		}
		if len(node.Content) > 0 && !isNull(node.Content[0]) {
			documents = append(documents, Document{node.Content[0]})
		}
	}
}

// withLikelyCause names what copying from a page or a chat leaves behind, if that is where the parser stopped.
// Its own messages say neither the character nor always the right line.
func withLikelyCause(err error, text []byte) error {
	stopped, number := 1, 0
	_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &stopped) // It names no line for the first.
	for line := range bytes.Lines(text) {
		number++
		switch {
		case number < stopped-1 || number > stopped+1:
		case bytes.HasPrefix(line, []byte("```")):
			return fmt.Errorf("%w; line %d is a Markdown code fence", err, number)
		case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return fmt.Errorf("%w; line %d is indented with a tab, and YAML takes only spaces", err, number)
		case bytes.ContainsRune(line, '\u00a0'):
			return fmt.Errorf("%w; line %d has a no-break space", err, number)
		}
	}
	return err
}

// readDocument parses a file that holds one object.
func readDocument(file []byte) (Document, error) {
	documents, err := ReadDocuments(file)
	if err != nil {
		return Document{}, err
	}
	if len(documents) != 1 {
		return Document{}, fmt.Errorf("it holds %d documents, not one", len(documents))
	}
	return documents[0], nil
}

// ReadJSON parses one JSON value.
func ReadJSON(text []byte) (Document, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	root, err := readJSONNode(decoder, 0)
	if err != nil {
		return Document{}, fmt.Errorf("invalid JSON: %w", err)
	}
	return Document{root}, nil
}

func readJSONNode(decoder *json.Decoder, depth int) (*yaml.Node, error) {
	if depth > maxNesting {
		return nil, errTooDeep
	}
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}, nil
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token}, nil
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for decoder.More() {
			child, err := readJSONNode(decoder, depth+1)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err := decoder.Token()
		return node, err
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
