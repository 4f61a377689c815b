package respell

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// blockEditor edits maps that have a line for each key.
type blockEditor struct {
	source
	listIndent int
}

func spaces(count int) string { return strings.Repeat(" ", count) }

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isBlankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// lineEnd is the offset of the line break that ends the line of an offset.
func (b blockEditor) lineEnd(offset int) int {
	length := strings.IndexAny(b.text[offset:], "\r\n")
	if length < 0 {
		return len(b.text)
	}
	return offset + length
}

// end is that of an entry's last line.
func (b blockEditor) end(e entry) int {
	indent, end := e.key().Column-1, b.lineEnd(b.start(e.key()))
	offset := end
	for line := range strings.Lines(b.text[end:]) {
		isItem := e.value().Kind == yaml.SequenceNode && indentOf(line) == indent && line[indent] == '-' &&
			!strings.HasPrefix(line, "---")
		switch {
		case isBlankOrComment(line):
		case indentOf(line) > indent || isItem:
			end = b.lineEnd(offset)
		default:
			return end
		}
		offset += len(line)
	}
	return end
}

// shifted moves all lines but the first to the right, or to the left as far as they have room.
func shifted(text string, by int) string {
	lines := strings.SplitAfter(text, "\n")
	for i, line := range lines[1:] {
		if strings.TrimSpace(line) != "" {
			lines[i+1] = spaces(max(0, indentOf(line)+by)) + line[indentOf(line):]
		}
	}
	return strings.Join(lines, "")
}

// asItem is all that follows an entry's colon, with the value as an item whose dash is indented that far.
func (b blockEditor) asItem(e entry, dash int) string {
	from, value, end := b.afterColon(e), e.value(), b.end(e)
	start, newItem := b.start(value), b.newline+spaces(dash)+"- "
	isBlockMap := value.Kind == yaml.MappingNode && !isFlow(value)
	switch {
	case value.Line > e.key().Line:
		above := strings.TrimRight(b.text[from:start], " ")
		by := dash + 2 - (value.Column - 1)
		return shifted(above, by) + spaces(dash) + "- " + shifted(b.text[start:end], by)
	case isBlockMap: // Only its anchor is on the key's line, and must stay with the map.
		return newItem + shifted(b.text[start:end], dash+2-(value.Content[0].Column-1))
	}
	return newItem + shifted(b.text[start:end], dash-(e.key().Column-1))
}

func (b blockEditor) makeList(e entry, name string) string {
	item := b.asItem(e, e.key().Column-1+b.listIndent)
	return b.with(splice{b.start(e.key()), b.end(e), b.keyAs(e, name) + item})
}

// appendTo adds an entry's value to a list.
func (b blockEditor) appendTo(list, e entry) splice {
	first := b.start(list.value().Content[0])
	dash := strings.LastIndexByte(b.text[:first], '-')
	dash -= strings.LastIndexByte(b.text[:dash], '\n') + 1
	item := b.asItem(e, dash)
	if comment := strings.TrimLeft(item, " "); strings.HasPrefix(comment, "#") { // It was on the key's line.
		item = b.newline + spaces(dash) + comment
	}
	return splice{b.end(list), b.end(list), item}
}

func (b blockEditor) nest(e entry, name, member string) string {
	nested := b.keyAs(e, name) + b.newline + spaces(e.key().Column+1) + b.keyAs(e, member)
	return b.with(splice{b.start(e.key()), b.end(e), nested + shifted(b.text[b.afterColon(e):b.end(e)], 2)})
}

func (b blockEditor) remove(e entry) string { return b.with(b.removal(e, true)) }

// removal takes an entry's lines out, but for the comment on its first if that is to be kept.
func (b blockEditor) removal(e entry, keepsComment bool) splice {
	from, to := b.start(e.key()), b.end(e)
	comment := ""
	if keepsComment {
		comment = strings.TrimSpace(cmp.Or(e.key().LineComment, e.value().LineComment))
	}
	lineStart := b.lineStarts[e.key().Line-1]
	switch {
	case len(e.owner.Content) == 2:
		return splice{from, to, strings.TrimSpace("{} " + comment)}
	case comment != "":
		return splice{from, to, comment}
	case strings.TrimSpace(b.text[lineStart:from]) != "": // It follows a dash, which what comes next takes over.
		return splice{from, len(b.text) - len(strings.TrimLeft(b.text[to:], " \r\n")), ""}
	}
	return splice{len(strings.TrimSuffix(strings.TrimSuffix(b.text[:lineStart], "\n"), "\r")), to, ""}
}
