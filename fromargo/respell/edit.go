package respell

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wakeline/wakeline/domain/spec"
)

// entry is one key of a map, with its value.
type entry struct {
	owner *yaml.Node
	// index is that of the key in the owner's content.
	index int
}

func (e entry) key() *yaml.Node   { return e.owner.Content[e.index] }
func (e entry) value() *yaml.Node { return e.owner.Content[e.index+1] }

// sibling gives the entry of that name in the same map.
func (e entry) sibling(name string) (entry, bool) {
	for i := 0; i < len(e.owner.Content); i += 2 {
		if e.owner.Content[i].Value == name {
			return entry{e.owner, i}, true
		}
	}
	return entry{}, false
}

// findEntry gives the first below a node that matches.
func findEntry(node *yaml.Node, matches func(entry) bool) (entry, bool) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && matches(entry{node, i}) {
			return entry{node, i}, true
		}
		if found, isFound := findEntry(child, matches); isFound {
			return found, true
		}
	}
	return entry{}, false
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

// editor makes the edits in one style of YAML. Each gives the whole new text.
type editor interface {
	remove(e entry) string
	// makeList renames a field, and makes its value the only item.
	makeList(e entry, name string) string
	// nest makes a field's value the only member of a map of that name.
	nest(e entry, name, member string) string
}

// editField gives a document with one step made for one of its former fields, or as it is if there is none to make.
func editField(text []byte, index int) []byte {
	placed, err := read("", positioned(text))
	if err != nil || index >= len(placed.fields) {
		return text
	}
	field, whole := placed.fields[index], &yaml.Node{Content: placed.roots}
	e, isFound := findEntry(whole, func(e entry) bool { return e.value() == field.Value })
	if !isFound {
		return text
	}
	return []byte(editEntry(newSource(text), whole, e, field.Successor))
}

func editEntry(text source, whole *yaml.Node, e entry, successor spec.Successor) string {
	blocks, flows := blockEditor{text, listIndentOf(whole)}, flowEditor{text}
	var edit editor = blocks
	if isFlow(e.owner) {
		edit = flows
	}
	existing, exists := e.sibling(successor.Name)
	switch {
	case successor.Name == "":
		return edit.remove(e)
	case exists && existing.value().Kind != yaml.AliasNode && len(existing.value().Content) == 0:
		return edit.remove(existing)
	case !exists && successor.Member == "":
		return edit.makeList(e, successor.Name)
	case !exists:
		return edit.nest(e, successor.Name, successor.Member)
	case successor.Member != "" || existing.value().Kind != yaml.SequenceNode:
		return text.text
	case !isFlow(existing.value()):
		return text.with(blocks.removal(e, false), blocks.appendTo(existing, e))
	case isFlow(e.owner):
		return text.with(append(flows.removal(e), flows.appendTo(existing, e))...)
	case isFlow(e.value()) || e.value().Kind == yaml.AliasNode:
		return text.with(blocks.removal(e, true), flows.appendTo(existing, e))
	}
	return text.text
}

// listIndentOf says how much further in than its key the document puts a list.
func listIndentOf(whole *yaml.Node) int {
	list, isFound := findEntry(whole, func(e entry) bool {
		return e.value().Kind == yaml.SequenceNode && !isFlow(e.value()) && e.value().Line > e.key().Line
	})
	if !isFound {
		return 2
	}
	return max(0, list.value().Column-list.key().Column)
}

// notYAML is what a JSON text can have that YAML refuses, or counts as another number of columns than it has bytes.
var notYAML = regexp.MustCompile(`\\.|[^\x00-\x7e]`)

// positioned gives a text whose nodes know where they are. JSON's do only if it is read as YAML.
func positioned(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	blanked := notYAML.ReplaceAllStringFunc(string(text), func(found string) string { return strings.Repeat("x", len(found)) })
	return []byte(strings.ReplaceAll(blanked, "\t", " ") + "\n#")
}

// source is a document's text, and where its nodes are in it.
type source struct {
	text string
	// parsed is what the nodes' positions count in. Its offsets are the text's.
	parsed     string
	lineStarts []int
	newline    string
}

var lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

func newSource(text []byte) source {
	s := source{text: string(text), parsed: string(positioned(text)), lineStarts: []int{0}, newline: "\n"}
	for _, found := range lineBreak.FindAllStringIndex(s.parsed, -1) {
		s.lineStarts = append(s.lineStarts, found[1])
	}
	if strings.Contains(s.text, "\r\n") {
		s.newline = "\r\n"
	}
	return s
}

// start is the offset of a node, or of its anchor or tag.
func (s source) start(node *yaml.Node) int {
	lineStart, column := s.lineStarts[min(node.Line, len(s.lineStarts))-1], 1
	for offset := range s.parsed[lineStart:] {
		if column == node.Column {
			return lineStart + offset
		}
		column++
	}
	return len(s.text)
}

// afterColon is the offset that follows an entry's key and its colon.
func (s source) afterColon(e entry) int {
	start := s.start(e.key())
	return start + strings.IndexByte(s.text[start:], ':') + 1
}

// keyAs is the entry's key and colon, as they are written, with another name.
func (s source) keyAs(e entry, name string) string {
	return strings.Replace(s.text[s.start(e.key()):s.afterColon(e)], e.key().Value, name, 1)
}

// splice replaces the text between two offsets.
type splice struct {
	from, to int
	text     string
}

// with gives the text as it is if the splices overlap.
func (s source) with(splices ...splice) string {
	slices.SortStableFunc(splices, func(a, b splice) int { return a.to - b.to })
	var edited strings.Builder
	copied := 0
	for _, next := range splices {
		if next.from < copied || next.to < next.from {
			return s.text
		}
		edited.WriteString(s.text[copied:next.from] + next.text)
		copied = next.to
	}
	return edited.String() + s.text[copied:]
}
