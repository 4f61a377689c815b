package spec

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Line is where the field of a fault's path is written, or else the nearest field around it. It is 0 in JSON.
func (d Document) Line(path string) int {
	node, line := d.root, d.root.Line
	for path != "" {
		if node.Kind == yaml.AliasNode {
			return line
		}
		key, value, rest := childAt(node, path)
		if value == nil {
			return line
		}
		node, line, path = value, key.Line, strings.TrimPrefix(rest, ".")
	}
	return line
}

// childAt finds the member or the element that a path starts with.
func childAt(node *yaml.Node, path string) (key, value *yaml.Node, rest string) {
	if node.Kind == yaml.SequenceNode {
		number, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		if place, err := strconv.Atoi(number); err == nil && place >= 0 && place < len(node.Content) {
			return node.Content[place], node.Content[place], rest
		}
	}
	if node.Kind != yaml.MappingNode {
		return nil, nil, ""
	}
	for pair := range slices.Chunk(node.Content, 2) {
		for _, spelling := range []string{pair[0].Value, "[" + pair[0].Value + "]"} {
			if rest, starts := strings.CutPrefix(path, spelling); starts && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				return pair[0], pair[1], rest
			}
		}
	}
	return nil, nil, ""
}

// YAML writes the document for a person to edit, with its fields in their order.
func (d Document) YAML() (string, error) {
	setStyles(d.root)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(d.root); err != nil {
		return "", err
	}
	err := encoder.Close()
	return text.String(), err
}

// plainLines is text that a literal block holds as it is, in an editor too.
var plainLines = regexp.MustCompile(`^[[:graph:]][[:print:]\n\t]*$`)

func setStyles(node *yaml.Node) {
	switch {
	case node.Tag == "!!null":
		node.Value = "null"
	case node.Tag != "!!str":
	case strings.Contains(node.Value, "\n") && plainLines.MatchString(node.Value):
		node.Style = yaml.LiteralStyle
	case strings.Contains(node.Value, "\n") || node.Value == "<<":
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		setStyles(child)
	}
}
