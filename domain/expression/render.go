package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// MaxTextBytes bounds the text that substitution or an expression may make.
const MaxTextBytes = 16 << 20

// ErrAbsent is the use of an output that its step did not produce.
var ErrAbsent = errors.New("absent optional output: its step did not produce it, and it has no default")

// Mode says what becomes of a tag that cannot be resolved.
type Mode int

const (
	// Lenient leaves it as text, since a script may hold tags that are meant for another program.
	Lenient Mode = iota
	// Arguments leaves it as text unless it names a step, a task or an item, or is an expression over
	// Wakeline's variables that fails.
	Arguments
	// Strict makes it an error.
	Strict
)

// Render substitutes the tags of text, inner ones first. A value that it puts in is not read again.
func (s *Scope) Render(text string, mode Mode) (string, error) {
	if !HasTags(text) {
		return text, nil
	}
	return s.renderParts(parseTags(text), mode)
}

func (s *Scope) renderParts(parts []part, mode Mode) (string, error) {
	var out strings.Builder
	for _, p := range parts {
		text := p.text
		if p.isTag {
			var err error
			if text, err = s.renderTag(p, mode); err != nil {
				return "", err
			}
		}
		if len(parts) == 1 {
			return text, nil
		}
		if out.Len()+len(text) > MaxTextBytes {
			return "", fmt.Errorf("the text is over %d MiB once substituted", MaxTextBytes>>20)
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

func (s *Scope) renderTag(tag part, mode Mode) (string, error) {
	inside, err := s.renderParts(tag.inside, mode)
	if err != nil {
		return "", err
	}
	literal, content := tag.text+inside+"}}", strings.TrimSpace(inside)
	if tag.expression {
		text, err := s.renderExpression(content)
		if err == nil {
			return text, nil
		}
		if mode == Lenient || (mode == Arguments && s.isForeign(content)) {
			return literal, nil
		}
		return "", fmt.Errorf("{{=%s}}: %w", Abbreviate(content), err)
	}
	value, found := s.Lookup(content)
	switch {
	case found && value == nil:
		return "", fmt.Errorf("{{%s}}: %w", content, ErrAbsent)
	case found:
		return fmt.Sprint(value), nil
	case mode == Strict || (mode == Arguments && namesCallOrItem(content)):
		return "", fmt.Errorf("failed to resolve {{%s}}", Abbreviate(content))
	}
	return literal, nil
}

func (s *Scope) renderExpression(source string) (string, error) {
	value, err := s.Evaluate(source)
	if err != nil {
		return "", err
	}
	switch value := value.(type) {
	case nil:
		return "", errors.New("it gave nil, as a missing variable or an absent optional output does")
	case string:
		return value, nil
	}
	encoded, err := json.Marshal(value)
	return string(encoded), err
}

func namesCallOrItem(name string) bool {
	return Covers("steps", name) || Covers("tasks", name) || Covers("item", name)
}

// isForeign reports whether an expression reads a name that means nothing here, so that it must be
// meant for whoever receives the text.
func (s *Scope) isForeign(source string) bool {
	for _, name := range VariablesOf(source) {
		root, _, _ := strings.Cut(name, ".")
		if _, found := s.Lookup(root); !found && !namesCallOrItem(root) && root != "workflow" && root != "inputs" {
			return true
		}
	}
	return false
}
