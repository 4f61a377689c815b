package respell

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// flowEditor edits maps in braces, and so JSON.
type flowEditor struct{ source }

// flowToken is a comment, white space, a quoted text, a punctuation mark, an anchor, an alias or a tag, or a plain text.
var flowToken = regexp.MustCompile(`^(#.*|\s+|"(?s:[^"\\]|\\.)*"|'([^']|'')*'|[][{},:]|[&*!][^][{},\s]*|` +
	`([^][{},:\s]|:[^][{},\s]|\s+[^][{},:#\s])+)`)

// scan passes over a value, from its start or from white space before it. It gives the offset after its last token, and
// that of the comma or bracket which ends it.
func (f flowEditor) scan(offset int) (end, next int) {
	end = offset
	for depth := 0; offset < len(f.text); {
		token := flowToken.FindString(f.text[offset:])
		switch {
		case token == "", depth == 0 && (token == "," || token == "]" || token == "}"):
			return end, offset
		case token == "[" || token == "{":
			depth++
		case token == "]" || token == "}":
			depth--
		}
		offset += len(token)
		if !isBlankOrComment(token) {
			end = offset
		}
	}
	return end, offset
}

// bounds are those of an entry's value, which may be the only part of the text that is in flow style.
func (f flowEditor) bounds(e entry) (start, end int) {
	start = f.start(e.value())
	if !isFlow(e.owner) {
		f.text = f.text[:blockEditor{source: f.source}.end(e)]
	}
	end, _ = f.scan(start)
	return start, end
}

func (f flowEditor) makeList(e entry, name string) string {
	return f.wrap(e, name, "[", "]")
}

func (f flowEditor) nest(e entry, name, member string) string {
	start, _ := f.bounds(e)
	return f.wrap(e, name, "{"+f.keyAs(e, member)+f.text[f.afterColon(e):start], "}")
}

func (f flowEditor) wrap(e entry, name, opening, closing string) string {
	start, end := f.bounds(e)
	return f.with(
		splice{f.start(e.key()), f.afterColon(e), f.keyAs(e, name)},
		splice{start, end, opening + f.text[start:end] + closing})
}

// appendTo adds an entry's value to a list that has items.
func (f flowEditor) appendTo(list, e entry) splice {
	items := list.value().Content
	after, _ := f.scan(f.start(items[len(items)-1]))
	start, end := f.bounds(e)
	return splice{after, after, ", " + f.text[start:end]}
}

func (f flowEditor) remove(e entry) string { return f.with(f.removal(e)...) }

// removal takes out an entry and one comma.
func (f flowEditor) removal(e entry) []splice {
	from := f.start(e.key())
	end, next := f.scan(from)
	if !strings.HasPrefix(f.text[next:], ",") {
		if e.index == 0 {
			return []splice{{from, end, ""}}
		}
		_, comma := f.scan(f.start(previousKey(e)))
		return []splice{{comma, comma + 1, ""}, {f.blankBefore(from, comma+1), end, ""}}
	}
	rest := strings.TrimLeft(f.text[next+1:], " \t\r\n")
	if strings.TrimSpace(f.text[end:next]) != "" {
		return []splice{{from, end, ""}, {next, next + 1, ""}}
	}
	return []splice{{from, len(f.text) - len(rest), ""}}
}

func previousKey(e entry) *yaml.Node { return e.owner.Content[e.index-2] }

// blankBefore gives limit if there is only white space from there to the offset, and else the offset.
func (f flowEditor) blankBefore(offset, limit int) int {
	if strings.TrimSpace(f.text[limit:offset]) == "" {
		return limit
	}
	return offset
}
