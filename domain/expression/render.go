package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxTextBytes bounds the text that substitution or an expression may make.
const MaxTextBytes = 16 << 20

// MaxScopeBytes bounds all the texts that one scope substitutes, such as a step's arguments or a loop's items.
const MaxScopeBytes = 64 << 20

// ErrScopeFull is the use of a scope past MaxScopeBytes.
var ErrScopeFull = fmt.Errorf("the step's texts are over %d MiB in all once substituted", MaxScopeBytes>>20)

// ErrAbsent is the use of an output that its step did not produce.
var ErrAbsent = errors.New("absent optional output: its step did not produce it, and it has no default")

// Mode says what becomes of a tag that cannot be resolved.
type Mode int

const (
	// Lenient leaves it as text, since a script may hold tags that are meant for another program.
	Lenient Mode = iota
	// Arguments leaves it as text unless it names a step, a task or a field of an item, or is an expression over
	// Wakeline's variables that fails.
	Arguments
	// Strict makes it an error.
	Strict
)

// Render substitutes the tags of text, inner ones first. Data that it puts in is not read again.
func (s *Scope) Render(text string, mode Mode) (string, error) {
	s.account().charge(workPerText + len(text))
	if !HasTags(text) {
		return text, nil
	}
	resolved, err := s.Resolve(Written(text), mode)
	return resolved.String(), err
}

// Resolve is Render for a value that goes further: those of Argo's variables that it leaves are still tags.
func (s *Scope) Resolve(text Text, mode Mode) (Text, error) {
	if !text.HasTags() {
		return text, nil
	}
	if s.substituted > MaxScopeBytes {
		return Text{}, ErrScopeFull
	}
	var resolved Text
	size := 0
	for _, p := range text.parts {
		next := Text{[]part{p}}
		if p.isTag {
			var err error
			next, err = s.resolveTag(p, mode)
			if err != nil {
				return Text{}, err
			}
		}
		size += len(next.String())
		if size > MaxTextBytes && len(text.parts) > 1 {
			return Text{}, fmt.Errorf("the text is over %d MiB once substituted", MaxTextBytes>>20)
		}
		resolved.parts = append(resolved.parts, next.parts...)
	}
	s.substituted += size
	if s.substituted > MaxScopeBytes {
		return Text{}, ErrScopeFull
	}
	s.grow(size)
	s.account().charge(len(text.parts)*workPerTag + size)
	if !resolved.HasTags() {
		return Data(resolved.String()), nil
	}
	return resolved, nil
}

// Defer is Resolve, but leaves every tag that reads one of the later variables to whoever receives the value.
func (s *Scope) Defer(text Text, mode Mode, later func(name string) bool) (Text, error) {
	outerLater, outerResolved := s.later, s.resolved
	defer func() { s.later, s.resolved = outerLater, outerResolved }()
	s.later, s.resolved = later, nil
	return s.Resolve(text, mode)
}

func (s *Scope) resolveTag(tag part, mode Mode) (Text, error) {
	inside, err := s.Resolve(Text{tag.inside}, mode)
	if err != nil {
		return Text{}, err
	}
	tag.inside = inside.parts
	content := strings.TrimSpace(inside.String())
	names := []string{content}
	if tag.expression {
		names = VariablesOf(content)
	}
	left := func() Text {
		if inside.HasTags() || slices.ContainsFunc(names, IsVariable) {
			return Text{[]part{tag}}
		}
		return Data(tag.String())
	}
	if s.later != nil && (inside.HasTags() || slices.ContainsFunc(names, s.later)) {
		return left(), nil
	}
	if tag.expression {
		text, err := s.renderExpression(content)
		if err == nil {
			return s.carryTags(text, names), nil
		}
		if errors.Is(err, ErrScopeFull) || errors.Is(err, ErrTooCostly) {
			return Text{}, err
		}
		if mode == Lenient || (mode == Arguments && s.isForeign(content)) {
			return left(), nil
		}
		return Text{}, fmt.Errorf("{{=%s}}: %w", Abbreviate(content), err)
	}
	value, found := s.find(content)
	switch {
	case found && value == nil:
		return Text{}, fmt.Errorf("{{%s}}: %w", content, ErrAbsent)
	case found:
		return s.textOf(content, value)
	case mode == Strict || (mode == Arguments && content != "item" && namesCallOrItem(content)):
		return Text{}, fmt.Errorf("failed to resolve {{%s}}", Abbreviate(content))
	}
	return left(), nil
}

// textOf gives a variable's value as this scope sees it. One that leads back to itself stays as it is there.
func (s *Scope) textOf(name string, value any) (Text, error) {
	text, isText := value.(Text)
	if !isText {
		return Data(fmt.Sprint(value)), nil
	}
	if !text.HasTags() {
		return text, nil
	}
	if known, has := s.resolved[name]; has {
		return known, nil
	}
	if s.resolved == nil {
		s.resolved = map[string]Text{}
	}
	s.resolved[name] = text
	text, err := s.Resolve(text, Lenient)
	if err != nil {
		delete(s.resolved, name)
		return Text{}, fmt.Errorf("%s: %w", name, err)
	}
	s.resolved[name] = text
	return text, nil
}

// carryTags keeps the tags that an expression has passed on from the variables that it read.
func (s *Scope) carryTags(result string, names []string) Text {
	if !HasTags(result) {
		return Data(result)
	}
	var read []Text
	for _, name := range names {
		value, found := s.find(name)
		text, err := s.textOf(name, value)
		if !found || err != nil {
			return Data(result)
		}
		read = append(read, text)
	}
	return Marked(result, DistinctTags(read...))
}

func (s *Scope) renderExpression(source string) (string, error) {
	value, err := s.Evaluate(source)
	if err != nil {
		return "", err
	}
	if value == nil {
		return "", errors.New("it gave nil, as a missing variable or an absent optional output does")
	}
	return Format(value, EscapeHTML)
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
