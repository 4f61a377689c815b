package expression

import "strings"

// maxTagDepth bounds tags inside tags. Openings beyond it are plain text.
const maxTagDepth = 8

// A part is plain text or a tag, whose inside is parts again.
type part struct {
	text       string
	isTag      bool
	expression bool
	inside     []part
}

// An openTag is a {{ whose }} has not been met yet.
type openTag struct {
	part
	// In an expression, }} closes the tag only outside of strings and of the expression's own braces.
	braces int
	quote  byte
}

// tagParser reads text once, from left to right. Whatever is not a whole tag is plain text.
type tagParser struct {
	text  string
	parts []part
	open  []openTag
	// plainFrom is where the text that belongs to no part yet begins.
	plainFrom int
}

func parseTags(text string) []part {
	p := tagParser{text: text}
	for i := 0; i < len(text); {
		i += p.step(i)
	}
	p.flush(len(text))
	for len(p.open) > 0 {
		p.abandonOutermost()
	}
	return p.parts
}

// step handles the byte at i and returns how many bytes it used.
func (p *tagParser) step(i int) int {
	rest := p.text[i:]
	if strings.HasPrefix(rest, "{{") && !strings.HasPrefix(rest, "{{{") {
		return p.openTag(i)
	}
	if len(p.open) == 0 {
		return 1
	}
	top := &p.open[len(p.open)-1]
	if strings.HasPrefix(rest, "}}") && top.braces == 0 && top.quote == 0 {
		p.flush(i)
		closed := top.part
		p.open = p.open[:len(p.open)-1]
		p.add(closed)
		p.plainFrom = i + 2
		return 2
	}
	if top.expression {
		return top.track(rest[0])
	}
	return 1
}

func (t *openTag) track(c byte) int {
	switch {
	case t.quote != 0 && t.quote != '`' && c == '\\':
		return 2
	case t.quote != 0:
		if c == t.quote {
			t.quote = 0
		}
	case c == '"' || c == '\'' || c == '`':
		t.quote = c
	case c == '{':
		t.braces++
	case c == '}' && t.braces > 0:
		t.braces--
	}
	return 1
}

func (p *tagParser) openTag(i int) int {
	p.flush(i)
	if len(p.open) == maxTagDepth {
		p.abandonOutermost()
	}
	opening := "{{"
	afterSpace := strings.TrimLeft(p.text[i+2:], " \t\r\n")
	expression := strings.HasPrefix(afterSpace, "=")
	if expression {
		opening = p.text[i : len(p.text)-len(afterSpace)+1]
	}
	p.open = append(p.open, openTag{part: part{text: opening, isTag: true, expression: expression}})
	p.plainFrom = i + len(opening)
	return len(opening)
}

func (p *tagParser) abandonOutermost() {
	p.parts = append(append(p.parts, part{text: p.open[0].text}), p.open[0].inside...)
	p.open = p.open[1:]
}

func (p *tagParser) flush(end int) {
	if end > p.plainFrom {
		p.add(part{text: p.text[p.plainFrom:end]})
	}
	p.plainFrom = end
}

func (p *tagParser) add(next part) {
	if len(p.open) == 0 {
		p.parts = append(p.parts, next)
		return
	}
	top := &p.open[len(p.open)-1]
	top.inside = append(top.inside, next)
}

// HasTags reports whether text may hold a tag.
func HasTags(text string) bool { return strings.Contains(text, "{{") }

// Tag is one {{ }} of a text.
type Tag struct {
	// Text is a variable's name or an expression's source.
	Text       string
	Expression bool
	// Partial is set if other tags complete this one. Text is then what comes before the first of them.
	Partial bool
}

// Tags lists the tags of a text, inner ones too.
func Tags(text string) []Tag {
	if !HasTags(text) {
		return nil
	}
	return collectTags(nil, parseTags(text))
}

func collectTags(tags []Tag, parts []part) []Tag {
	for _, p := range parts {
		if !p.isTag || len(p.inside) == 0 {
			continue
		}
		tag := Tag{Expression: p.expression, Partial: len(p.inside) > 1 || p.inside[0].isTag}
		if !p.inside[0].isTag {
			tag.Text = strings.TrimSpace(p.inside[0].text)
		}
		tags = collectTags(append(tags, tag), p.inside)
	}
	return tags
}

// SoleVariable gives the variable's name if text is exactly one simple tag.
func SoleVariable(text string) (string, bool) {
	if !strings.HasPrefix(text, "{{") {
		return "", false
	}
	parts := parseTags(text)
	tags := collectTags(nil, parts)
	if len(parts) != 1 || len(tags) != 1 || tags[0].Expression {
		return "", false
	}
	return tags[0].Text, true
}

// Variables lists the names that a tag reads. A name that others lie under stands for all of them.
func (t Tag) Variables() []string {
	switch {
	case t.Partial && t.Expression:
		return []string{""}
	case t.Partial:
		return []string{t.Text[:max(0, strings.LastIndexByte(t.Text, '.'))]}
	case t.Expression:
		return VariablesOf(t.Text)
	}
	return []string{t.Text}
}

// Covers reports whether name is prefix or lies under it. The empty prefix covers everything.
func Covers(prefix, name string) bool {
	rest, found := strings.CutPrefix(name, prefix)
	return found && (rest == "" || prefix == "" || rest[0] == '.')
}

func (t Tag) String() string {
	if t.Expression {
		return "{{=" + t.Text + "}}"
	}
	return "{{" + t.Text + "}}"
}
