package expression

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Result is what `depends` can ask about a task.
type Result string

// The results. A bare task name asks for Satisfied: Succeeded, Skipped or Daemoned.
const (
	Satisfied    Result = ""
	Succeeded    Result = "Succeeded"
	Failed       Result = "Failed"
	Errored      Result = "Errored"
	Skipped      Result = "Skipped"
	Omitted      Result = "Omitted"
	Daemoned     Result = "Daemoned"
	AnySucceeded Result = "AnySucceeded"
	AllFailed    Result = "AllFailed"
)

var results = []Result{Succeeded, Failed, Errored, Skipped, Omitted, Daemoned, AnySucceeded, AllFailed}

// Operand is one question of a `depends`.
type Operand struct {
	Task   string
	Result Result
}

// Depends is a parsed `depends`.
type Depends struct {
	Operands []Operand
	root     condition
}

// Holds evaluates the condition, given the answer to each of its questions.
func (d Depends) Holds(answer func(Operand) bool) bool { return d.root == nil || d.root(answer) }

type condition func(answer func(Operand) bool) bool

const maxDependsDepth = 100

var dependsToken = regexp.MustCompile(`&&|\|\||[a-zA-Z0-9][-a-zA-Z0-9]*(?:\.\w*)?|\S`)

// ParseDepends reads operands joined by &&, ||, ! and parentheses. Empty text always holds.
func ParseDepends(text string) (Depends, error) {
	p := dependsParser{tokens: dependsToken.FindAllString(text, -1)}
	if len(p.tokens) == 0 {
		return Depends{}, nil
	}
	root := p.anyOf(0)
	if len(p.tokens) > 0 {
		p.fail("expected && or || before %q", p.tokens[0])
	}
	if p.err != nil {
		return Depends{}, p.err
	}
	return Depends{Operands: p.operands, root: root}, nil
}

type dependsParser struct {
	tokens   []string
	operands []Operand
	err      error
}

func (p *dependsParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.tokens = nil
}

func (p *dependsParser) take(token string) bool {
	if len(p.tokens) == 0 || p.tokens[0] != token {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *dependsParser) anyOf(depth int) condition {
	return p.series("||", true, func() condition {
		return p.series("&&", false, func() condition { return p.term(depth) })
	})
}

// series reads terms joined by operator. The first term that gives decisive settles it.
func (p *dependsParser) series(operator string, decisive bool, next func() condition) condition {
	terms := []condition{next()}
	for p.take(operator) {
		terms = append(terms, next())
	}
	return func(answer func(Operand) bool) bool {
		settled := slices.ContainsFunc(terms, func(term condition) bool { return term(answer) == decisive })
		return settled == decisive
	}
}

func (p *dependsParser) term(depth int) condition {
	switch {
	case depth > maxDependsDepth:
		p.fail("it is nested more than %d deep", maxDependsDepth)
	case len(p.tokens) == 0:
		p.fail("it ends where a task's name should be")
	case p.take("!"):
		negated := p.term(depth + 1)
		return func(answer func(Operand) bool) bool { return !negated(answer) }
	case p.take("("):
		inner := p.anyOf(depth + 1)
		if !p.take(")") {
			p.fail("a ) is missing")
		}
		return inner
	default:
		return p.operand()
	}
	return nil
}

func (p *dependsParser) operand() condition {
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	task, result, hasResult := strings.Cut(token, ".")
	operand := Operand{Task: task, Result: Result(result)}
	if !strings.ContainsAny(token[:1], letters+digits) {
		p.fail("expected a task's name, not %q", token)
	}
	if hasResult && !slices.Contains(results, operand.Result) {
		p.fail("%q is not a result; the results are %v", result, results)
	}
	p.operands = append(p.operands, operand)
	return func(answer func(Operand) bool) bool { return answer(operand) }
}
