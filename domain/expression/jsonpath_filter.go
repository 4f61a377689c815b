package expression

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/evilmonkeyinc/jsonpath/option"
	"github.com/evilmonkeyinc/jsonpath/script"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// filterEngine reads what stands in a JSONPath's [?(...)] and [(...)]. The library's own finds the operator `in`
// inside a name such as @.kind, and takes what it cannot read for a filter that matches nothing, or everything.
type filterEngine struct{ cost *meter }

func (e filterEngine) Compile(source string, _ *option.QueryOptions) (script.CompiledExpression, error) {
	parser := &filterParser{rest: source, cost: e.cost}
	whole, err := parser.binary(0)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(parser.rest) != "" {
		return nil, parser.expected("an operator")
	}
	return filterTerm(func(root, current any) (any, error) {
		e.cost.chargeRead(visitBytes + len(source)*elementBytes)
		return whole(root, current)
	}), nil
}

func (e filterEngine) Evaluate(root, current any, source string, options *option.QueryOptions) (any, error) {
	compiled, err := e.Compile(source, options)
	if err != nil {
		return nil, err
	}
	return compiled.Evaluate(root, current)
}

// A filterTerm gives an error for a member that lacks what it reads. The filter then leaves that member out.
type filterTerm func(root, current any) (any, error)

func (t filterTerm) Evaluate(root, current any) (any, error) { return t(root, current) }

// filterOperators are in the order of how tightly they bind, the loosest first.
var filterOperators = [][]string{
	{"||"}, {"&&"}, {"==", "!=", "<=", ">=", "<", ">", "=~", "not in", "in"}, {"+", "-"}, {"*", "/", "%"}, {"**"},
}

const quotedText = `'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"`

var (
	filterText     = regexp.MustCompile(`^(?:` + quotedText + `)`)
	filterConstant = regexp.MustCompile(`^(?:-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null|nil)\b`)
	// In pathMembers, a hyphen before a letter is part of a name, and any other is a minus.
	pathMembers  = regexp.MustCompile(`^(?:\.+(?:\*|[\pL\pN_]+(?:-\pL[\pL\pN_]*)*)?)+`)
	pathBrackets = regexp.MustCompile(quotedText + `|[\[\]]`)
	escapedQuote = strings.NewReplacer(`\'`, `'`, `\"`, `"`)
)

type filterParser struct {
	rest string
	cost *meter
}

// take moves past the first of the symbols that comes next, and gives it.
func (p *filterParser) take(symbols ...string) string {
	p.rest = strings.TrimSpace(p.rest)
	at := slices.IndexFunc(symbols, func(symbol string) bool { return strings.HasPrefix(p.rest, symbol) })
	if at < 0 {
		return ""
	}
	return p.advance(len(symbols[at]))
}

func (p *filterParser) require(symbol string) error {
	taken := p.take(symbol)
	if taken == "" {
		return p.expected(symbol)
	}
	return nil
}

func (p *filterParser) advance(bytes int) (passed string) {
	passed, p.rest = p.rest[:bytes], p.rest[bytes:]
	return passed
}

func (p *filterParser) expected(what string) error {
	return fmt.Errorf("expected %s before %q", what, p.rest)
}

func (p *filterParser) binary(level int) (filterTerm, error) {
	if level == len(filterOperators) {
		return p.operand()
	}
	left, err := p.binary(level + 1)
	if err != nil {
		return nil, err
	}
	for {
		operator := p.take(filterOperators[level]...)
		if operator == "" {
			return left, nil
		}
		right, err := p.binary(level + 1)
		if err != nil {
			return nil, err
		}
		left = combineTerms(operator, left, right, p.cost)
	}
}

func (p *filterParser) operand() (filterTerm, error) {
	opening := p.take("!", "(", "[", "@", "$")
	switch opening {
	case "!":
		negated, err := p.operand()
		return negateTerm(negated), err
	case "(":
		inner, err := p.binary(0)
		if err != nil {
			return nil, err
		}
		return inner, p.require(")")
	case "@", "$":
		path, err := parsePath(opening+p.segments(), p.cost)
		return path.find, err
	case "[":
		list, err := p.list()
		return constantTerm(list), err
	}
	value, err := p.constant()
	return constantTerm(value), err
}

// segments moves past what follows a path's @ or $.
func (p *filterParser) segments() (segments string) {
	for {
		segments += p.advance(len(pathMembers.FindString(p.rest)))
		if !strings.HasPrefix(p.rest, "[") {
			return segments
		}
		segments += p.advance(bracketedLength(p.rest))
	}
}

// bracketedLength reaches to the ] that closes text's first [, or to the end.
func bracketedLength(text string) int {
	depth := 0
	for _, at := range pathBrackets.FindAllStringIndex(text, -1) {
		switch text[at[0]] {
		case '[':
			depth++
		case ']':
			depth--
		}
		if depth == 0 {
			return at[1]
		}
	}
	return len(text)
}

func (p *filterParser) list() (list []any, err error) {
	for !strings.HasPrefix(strings.TrimSpace(p.rest), "]") {
		if len(list) > 0 {
			if err := p.require(","); err != nil {
				return nil, err
			}
		}
		element, err := p.constant()
		if err != nil {
			return nil, err
		}
		list = append(list, element)
	}
	return list, p.require("]")
}

// constant leaves the backslashes of quoted text as they are, for regular expressions.
func (p *filterParser) constant() (value any, err error) {
	p.rest = strings.TrimSpace(p.rest)
	quoted := p.advance(len(filterText.FindString(p.rest)))
	if quoted != "" {
		return escapedQuote.Replace(quoted[1 : len(quoted)-1]), nil
	}
	text := p.advance(len(filterConstant.FindString(p.rest)))
	switch text {
	case "":
		return nil, p.expected("a path, a number or quoted text")
	case "nil":
		return nil, nil
	default:
		err = kjson.Unmarshal([]byte(text), &value)
		return value, err
	}
}
