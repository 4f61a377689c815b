package fromargo

import (
	"bytes"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

// Unquoted finds the values that Argo's YAML reader respells, as 1.10 to 1.1 and no to false. It has an entry for
// each of a file's documents that is not empty.
func Unquoted(file []byte) (byDocument [][]Finding) {
	for decoder := yamlv3.NewDecoder(bytes.NewReader(file)); ; {
		var document yamlv3.Node
		if decoder.Decode(&document) != nil {
			return byDocument
		}
		if len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null" {
			f := &findings{}
			f.inYAML(document.Content[0], nil, false)
			byDocument = append(byDocument, f.all)
		}
	}
}

func (f *findings) inYAML(node *yamlv3.Node, path *field.Path, isValue bool) {
	switch node.Kind {
	case yamlv3.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			key := pair[0].Value
			f.inYAML(pair[1], path.Child(key), isValue ||
				slices.Contains([]string{"value", "default", "enum", "withItems"}, key))
		}
	case yamlv3.SequenceNode:
		for i, element := range node.Content {
			f.inYAML(element, path.Index(i), isValue)
		}
	case yamlv3.ScalarNode:
		if isValue && node.Style == 0 && !strings.ContainsAny(node.Value, " \n") {
			read, err := yaml.YAMLToJSON([]byte(node.Value))
			f.note(err == nil && strings.ContainsAny(string(read[:1]), "tf-0123456789") && string(read) != node.Value,
				"unquoted", path)
		}
	}
}
