package expression

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
)

// What one evaluation may cost. These count work, not time, so that an expression gives the same every time.
// expr-lang itself bounds an expression's size and the elements of its ranges and literals.
const (
	maxIterations = 1_000_000
	maxValueBytes = 64 << 20
	maxValueDepth = 1_000
	maxMadeBytes  = 256 << 20
	maxReadBytes  = 2 << 30
	// elementBytes is what a list or a map pays for each of its members, beside the member's own text.
	elementBytes = 16
)

// meter counts what one evaluation has cost. Past a limit it panics, which expr-lang turns into an error.
type meter struct {
	iterations, made, read int
	// grow is the scope's.
	grow    func(bytes int)
	account *Account
}

func (m *meter) iterate(work int) {
	m.iterations++
	if m.iterations > maxIterations {
		panic(fmt.Sprintf("the expression loops more than %d times", maxIterations))
	}
	m.chargeWork(work)
}

func (m *meter) chargeMade(bytes int) {
	m.made += bytes
	if m.made > maxMadeBytes {
		panic(fmt.Sprintf("the values that the expression makes are over the limit of %d MiB in all", maxMadeBytes>>20))
	}
	m.chargeWork(bytes * workPerMadeByte)
	m.grow(bytes)
}

func (m *meter) chargeRead(bytes int) {
	m.read += bytes
	if m.read > maxReadBytes {
		panic(fmt.Sprintf("the expression's work is over the limit of reading %d GiB", maxReadBytes>>30))
	}
	m.chargeWork(bytes)
}

// weigh gives the size of a value as it would be written out: what it holds twice counts twice.
func weigh(value any) int {
	var scale scale
	scale.add(value, 0)
	return int(scale)
}

// checkWeight reports a result that is too large to write out.
func checkWeight(value any) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	weigh(value)
	return nil
}

type scale int

func (s *scale) add(value any, depth int) {
	// The depth stands for indentation.
	*s += scale(elementBytes + depth)
	if *s > maxValueBytes || depth > maxValueDepth {
		panic(fmt.Sprintf("a value is over the limit of %d MiB, nested %d deep", maxValueBytes>>20, maxValueDepth))
	}
	switch value := value.(type) {
	case nil, bool, int, int64, float64:
	case string:
		*s += scale(len(value))
	case []any:
		for _, element := range value {
			s.add(element, depth+1)
		}
	case []int:
		*s += scale(len(value) * (elementBytes + depth))
	default:
		s.addMembers(reflect.ValueOf(value), depth+1)
	}
}

func (s *scale) addMembers(value reflect.Value, depth int) {
	if value.Kind() == reflect.Func {
		panic("a function is not a value: call it") // Its text would be an address.
	}
	if kind := value.Kind(); kind != reflect.Slice && kind != reflect.Map {
		return
	}
	for key, member := range value.Seq2() {
		if value.Kind() == reflect.Map {
			s.add(key.Interface(), depth)
		}
		s.add(member.Interface(), depth)
	}
}

// The names by which a metered program reaches its meter. No source text can spell them.
const (
	meterName   = "the meter"
	iterateName = "count iteration"
	madeName    = "count made"
	readName    = "count read"
	matchName   = "count match"
	builtinName = "count builtin"
)

// metering are the options that make a program report to its meter, which is each function's last argument.
var metering = []expr.Option{
	expr.Patch(addMetering{}),
	meterFunction(iterateName, func(m *meter, arguments []any) (any, error) {
		m.iterate(arguments[0].(int))
		return true, nil
	}),
	meterFunction(madeName, func(m *meter, arguments []any) (any, error) {
		if text, isText := arguments[0].(string); isText {
			within(len(text), MaxTextBytes)
		}
		m.chargeMade(weigh(arguments[0]))
		return arguments[0], nil
	}),
	meterFunction(readName, func(m *meter, arguments []any) (any, error) {
		m.chargeRead(weigh(arguments[0]))
		return arguments[0], nil
	}),
	meterFunction(matchName, func(m *meter, arguments []any) (any, error) { return m.matches(arguments[0], arguments[1]) }),
	meterFunction(builtinName, func(m *meter, arguments []any) (any, error) {
		return m.callBuiltin(arguments[0].(string), arguments[1:])
	}),
}

func meterFunction(name string, call func(*meter, []any) (any, error)) expr.Option {
	return expr.Function(name, func(arguments ...any) (any, error) {
		last := len(arguments) - 1
		return call(arguments[last].(*meter), arguments[:last])
	})
}

func meterCall(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: name},
		Arguments: append(arguments, &ast.IdentifierNode{Value: meterName}),
	}
}

var (
	// readingOperators go through their operands, and pickingBuiltins do not.
	readingOperators = []string{"==", "!=", "<", "<=", ">", ">=", "in", "contains", "startsWith", "endsWith"}
	pickingBuiltins  = []string{"len", "type", "get", "first", "last", "take"}
)

type addMetering struct{}

func (addMetering) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.PredicateNode:
		work := &ast.IntegerNode{Value: workOfIteration(n.Node)}
		n.Node = &ast.SequenceNode{Nodes: []ast.Node{meterCall(iterateName, work), n.Node}}
	case *ast.BinaryNode:
		switch {
		case n.Operator == "+":
			*node = meterCall(madeName, n)
		case n.Operator == "matches":
			*node = meterCall(matchName, n.Left, n.Right)
		case slices.Contains(readingOperators, n.Operator):
			n.Left, n.Right = read(n.Left), read(n.Right)
		}
	case *ast.CallNode:
		readAll(n.Arguments)
		*node = meterCall(madeName, n)
	case *ast.BuiltinNode:
		if slices.Contains(pickingBuiltins, n.Name) {
			return
		}
		// A loop pays by the iteration, and may stop early.
		if len(n.Arguments) < 2 || !isPredicate(n.Arguments[1]) {
			readAll(n.Arguments)
		}
		if forecasts[n.Name] != nil || steadyBuiltins[n.Name] != nil {
			*node = meterCall(builtinName, append([]ast.Node{&ast.StringNode{Value: n.Name}}, n.Arguments...)...)
		}
		*node = meterCall(madeName, *node)
	}
}

func isPredicate(node ast.Node) bool {
	_, is := node.(*ast.PredicateNode)
	return is
}

func readAll(nodes []ast.Node) {
	for i := range nodes {
		nodes[i] = read(nodes[i])
	}
}

// read leaves small constants and ranges as they are, for expr-lang to optimize.
func read(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.NilNode:
		return node
	case *ast.StringNode:
		if len(n.Value) <= 1<<10 {
			return node
		}
	case *ast.BinaryNode:
		if n.Operator == ".." {
			return node
		}
	}
	return meterCall(readName, node)
}
