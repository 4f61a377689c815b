package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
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
	// mismatch is a use of `retries` as a number. As under Argo, it counts only once the expression is evaluated.
	mismatch error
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
	_, err = expr.Compile(source, withoutClock)
	if err == nil {
		options := []expr.Option{withoutClock, expr.Patch(localIsUTC{}), expr.Patch(joinLabelKeys{})}
		result.program, err = expr.Compile(source, append(options, metering...)...)
	}
	if err != nil {
		return nil, oneLine(err)
	}
	if slices.Contains(result.variables, "retries") {
		_, result.mismatch = expr.Compile(source, withoutClock, expr.Env(map[string]any{"retries": ""}),
			expr.AllowUndefinedVariables())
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
	s.account().charge(len(source) * workPerSourceByte)
	if s.account().isOverdrawn() {
		return nil, ErrTooCostly
	}
	c, err := compile(source)
	if err != nil {
		return nil, err
	}
	if c.mismatch != nil {
		return nil, oneLine(c.mismatch)
	}
	cost := &meter{grow: s.grow, account: s.account()}
	env := namespace{"now": s.now, meterName: cost}
	for _, name := range c.functions {
		env.put(name, cost.guarded(name, s.function(name, cost)))
	}
	for _, name := range c.variables {
		s.export(env, name)
	}
	if s.substituted > MaxScopeBytes {
		return nil, ErrScopeFull // A variable may have kept its tags for that reason.
	}
	if err := env.checkRoots(c.variables); err != nil {
		return nil, err
	}
	value, err := expr.Run(c.program, env.asMaps())
	if s.account().isOverdrawn() {
		return nil, ErrTooCostly
	}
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
		return false, fmt.Errorf("it gave %s, not true or false", Abbreviate(fmt.Sprint(value)))
	}
	return truth, nil
}

// export puts in env only what the expression reads, so that its cost does not grow with the workflow.
func (s *Scope) export(env namespace, wanted string) {
	for _, source := range slices.Backward(s.Sources) {
		for name, value := range source(wanted) {
			if Covers(wanted, name) || Covers(name, wanted) {
				plain := s.plain(name, value())
				s.account().charge(workPerTag + len(textOf(plain)))
				env.put(name, plain)
			} else {
				// Its parents must exist, or `??` could not step in for a missing sibling.
				env.parentOf(name)
			}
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
