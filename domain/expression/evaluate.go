package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
	"github.com/expr-lang/expr/vm"
	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// maxTokens bounds the parser's recursion, which expr-lang's own limit of 10,000 nodes does not.
	maxTokens = 50_000
	// longestCached bounds what the cache can hold.
	longestCached = 64 << 10
)

type compiled struct {
	program   *vm.Program
	variables []string
	// functions are those of ours that the expression calls, sprig's as "sprig.NAME".
	functions []string
}

// A loop evaluates the same source for each of its items.
var compilations, _ = lru.New[string, *compiled](1024)

func compile(source string) (*compiled, error) {
	if cached, found := compilations.Get(source); found {
		return cached, nil
	}
	if hasTooManyTokens(source) {
		return nil, fmt.Errorf("the expression is over the limit of %d tokens", maxTokens)
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, oneLine(err)
	}
	result := &compiled{}
	for _, name := range namesIn(tree.Node) {
		root, _, _ := strings.Cut(name, ".")
		if _, isFunction := functions[root]; !isFunction && root != "sprig" {
			result.variables = append(result.variables, name)
			continue
		}
		if err := checkFunction(name); err != nil {
			return nil, err
		}
		result.functions = append(result.functions, name)
	}
	// Metering hides the types of values, so faults in those are looked for without it.
	withoutClock := expr.DisableBuiltin("now")
	if _, err = expr.Compile(source, withoutClock); err == nil {
		result.program, err = expr.Compile(source, append([]expr.Option{withoutClock}, metering...)...)
	}
	if err != nil {
		return nil, oneLine(err)
	}
	if len(source) <= longestCached {
		compilations.Add(source, result)
	}
	return result, nil
}

func hasTooManyTokens(source string) bool {
	if len(source) <= maxTokens {
		return false
	}
	tokens := lexer.New()
	tokens.Reset(file.NewSource(source))
	for range maxTokens {
		if _, err := tokens.Next(); err != nil {
			return false // It has ended, or has a fault for the parser to report.
		}
	}
	return true
}

// Check reports what is wrong with an expr-lang expression whatever its variables are.
func Check(source string) error {
	_, err := compile(source)
	return err
}

// VariablesOf lists the variables that an expression reads, each as far as its name is constant.
func VariablesOf(source string) []string {
	if c, err := compile(source); err == nil {
		return c.variables
	}
	return nil
}

// Evaluate runs an expr-lang expression. Dotted names are nested maps.
func (s *Scope) Evaluate(source string) (any, error) {
	c, err := compile(source)
	if err != nil {
		return nil, err
	}
	cost := &meter{}
	env := namespace{"now": s.now, meterName: cost}
	for _, name := range c.functions {
		env.put(name, cost.guarded(name, s.function(name)))
	}
	for _, name := range c.variables {
		s.export(env, name)
	}
	value, err := expr.Run(c.program, env)
	if err != nil {
		return nil, oneLine(err)
	}
	return value, checkWeight(value)
}

// EvaluateBool runs an expression that must give true or false.
func (s *Scope) EvaluateBool(source string) (bool, error) {
	value, err := s.Evaluate(source)
	if err != nil {
		return false, err
	}
	truth, isBool := value.(bool)
	if !isBool {
		return false, fmt.Errorf("it gave %v, not true or false", value)
	}
	return truth, nil
}

// export puts in env only what the expression reads, so that its cost does not grow with the workflow.
func (s *Scope) export(env namespace, wanted string) {
	for _, source := range slices.Backward(s.Sources) {
		for name, value := range source(wanted) {
			if Covers(wanted, name) || Covers(name, wanted) {
				env.put(name, s.plain(name, value()))
			} else {
				// Its parents must exist, or `??` could not step in for a missing sibling.
				env.parentOf(name)
			}
		}
	}
}

// namespace is one level of dotted names, in the only form that expr-lang can index freely.
type namespace map[string]any

// put drops a variable whose name is also the prefix of others, as Argo does.
func (n namespace) put(name string, value any) {
	parent, last := n.parentOf(name)
	if _, hasMembers := parent[last].(namespace); !hasMembers {
		parent[last] = value
	}
}

func (n namespace) parentOf(name string) (namespace, string) {
	first, rest, nested := strings.Cut(name, ".")
	if !nested {
		return n, name
	}
	child, exists := n[first].(namespace)
	if !exists {
		child = namespace{}
		n[first] = child
	}
	// The key of a label or an annotation is one name, dots and all.
	if first == "labels" || first == "annotations" {
		return child, rest
	}
	return child.parentOf(rest)
}

// nameCollector finds the longest constant names. ast.Walk meets children first, so `a.b` extends `a`.
type nameCollector struct {
	names    []string
	position map[ast.Node]int
	declared []string
}

func namesIn(root ast.Node) []string {
	c := &nameCollector{position: map[ast.Node]int{}}
	ast.Walk(&root, c)
	return slices.DeleteFunc(c.names, func(name string) bool {
		return slices.ContainsFunc(c.declared, func(local string) bool { return Covers(local, name) })
	})
}

func (c *nameCollector) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		c.position[n] = len(c.names)
		c.names = append(c.names, n.Value)
	case *ast.VariableDeclaratorNode:
		c.declared = append(c.declared, n.Name)
	case *ast.MemberNode:
		at, extends := c.position[n.Node]
		if property, constant := n.Property.(*ast.StringNode); extends && constant {
			c.names[at] += "." + property.Value
			c.position[n] = at
		}
	}
}

// oneLine drops the excerpt of the source that expr-lang draws under its messages.
func oneLine(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(Abbreviate(located.Message))
	}
	return err
}
