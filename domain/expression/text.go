package expression

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wakeline/wakeline/events"
)

// Text is a value that may still hold tags of its author's, such as {{retries}} on its way to a template that is
// retried. The rest of it is data, whatever that looks like. A variable may be a Text: each scope that reads it
// resolves the tags that it can.
type Text struct{ parts []part }

// Data is text with no tags.
func Data(text string) Text { return Text{[]part{{text: text}}} }

// Written is text as its author wrote it.
func Written(text string) Text {
	if !HasTags(text) {
		return Data(text)
	}
	return Text{parseTags(text)}
}

func (t Text) String() string { return textOfParts(t.parts) }

func textOfParts(parts []part) string {
	pieces := make([]string, len(parts))
	for i, p := range parts {
		pieces[i] = p.String()
	}
	return strings.Join(pieces, "")
}

func (p part) String() string {
	if p.isTag {
		return p.text + textOfParts(p.inside) + "}}"
	}
	return p.text
}

// HasTags reports whether any tag is left.
func (t Text) HasTags() bool {
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.isTag })
}

// Tags gives the tags that are left, as they stand in the text.
func (t Text) Tags() (tags []string) {
	for _, p := range t.parts {
		if p.isTag {
			tags = append(tags, p.String())
		}
	}
	return tags
}

// Spans are where the tags are, each before those inside it.
func (t Text) Spans() []events.Span {
	if !t.HasTags() {
		return nil
	}
	spans, _ := appendSpans(nil, t.parts, 0)
	return spans
}

func appendSpans(spans []events.Span, parts []part, at int) ([]events.Span, int) {
	for _, p := range parts {
		from := at
		at += utf8.RuneCountInString(p.text)
		if !p.isTag {
			continue
		}
		own := len(spans)
		spans = append(spans, events.Span{From: from, Expression: p.expression})
		spans, at = appendSpans(spans, p.inside, at)
		at += len("}}")
		spans[own].To = at
	}
	return spans, at
}

// TextOf is the reverse of String and Spans.
func TextOf(value string, spans []events.Span) Text {
	if len(spans) == 0 {
		return Data(value)
	}
	characters := []rune(value)
	parts, _ := partsBetween(characters, 0, len(characters), spans)
	return Text{parts}
}

// partsBetween also gives the spans that come after to.
func partsBetween(characters []rune, from, to int, spans []events.Span) ([]part, []events.Span) {
	var parts []part
	for len(spans) > 0 && spans[0].From < to {
		span := spans[0]
		inside := span.From + len("{{")
		if span.Expression {
			inside = span.From + slices.Index(characters[span.From:], '=') + 1
		}
		tag := part{text: string(characters[span.From:inside]), isTag: true, expression: span.Expression}
		tag.inside, spans = partsBetween(characters, inside, span.To-len("}}"), spans[1:])
		parts = append(parts, part{text: string(characters[from:span.From])}, tag)
		from = span.To
	}
	return append(parts, part{text: string(characters[from:to])}), spans
}

// maxDistinctTags bounds the searches that DistinctTags and Marked make.
const maxDistinctTags = 16

// DistinctTags gives the tags that can be found again by their text in whatever is made from texts, such as a
// loop's items. One that the data also spells cannot.
func DistinctTags(texts ...Text) []string {
	var tags, data []string
	for _, text := range texts {
		for _, p := range text.parts {
			switch {
			case !p.isTag || holdsTagLikeData(p.inside):
				data = append(data, p.String())
			case len(tags) < maxDistinctTags && !slices.Contains(tags, p.String()):
				tags = append(tags, p.String())
			}
		}
	}
	return slices.DeleteFunc(tags, func(tag string) bool {
		return slices.ContainsFunc(data, func(piece string) bool { return strings.Contains(piece, tag) })
	})
}

func holdsTagLikeData(parts []part) bool {
	return slices.ContainsFunc(parts, func(p part) bool {
		return (!p.isTag && HasTags(p.text)) || holdsTagLikeData(p.inside)
	})
}

// Marked is data, but for where it spells one of the tags.
func Marked(text string, tags []string) Text {
	if len(tags) == 0 {
		return Data(text)
	}
	var parts []part
	for i, between := range strings.Split(text, tags[0]) {
		if i > 0 {
			parts = append(parts, parseTags(tags[0])...)
		}
		parts = append(parts, Marked(between, tags[1:]).parts...)
	}
	return Text{parts}
}

// IsVariable reports whether a name is of the kind that Argo gives its variables. Any other is taken to be meant
// for the step's own program.
func IsVariable(name string) bool {
	switch root, _, dotted := strings.Cut(name, "."); root {
	case "workflow", "inputs", "outputs", "steps", "tasks":
		return dotted
	case "item":
		return true
	}
	return name == "node.name" || IsPerAttempt(name)
}

// IsPerAttempt reports whether only an attempt or a pod has the variable, so that its caller may not.
func IsPerAttempt(name string) bool {
	return name == "retries" || name == "pod.name" || strings.HasPrefix(name, "lastRetry.")
}
