package expression

import (
	"errors"

	"github.com/expr-lang/expr/ast"
)

// Work is counted in units of about what it takes to read one byte. It follows from the texts and the values alone, and
// not from the time, the machine or a cache, so that what is too costly is so in every process.
const (
	// MaxWork bounds all that is charged to one Account.
	MaxWork = 4 << 30

	workPerText, workPerTag = 64, 256
	// workPerSourceByte is for compiling, whether or not that has been done before.
	workPerSourceByte = 64
	// A loop pays for each iteration, and for each node of its body in it.
	workPerIteration, workPerNode = 64, 16
	workPerMadeByte               = 8
	workPerParsedByte             = 16
	workPerPatternStep            = 8
	// workPerSlowCall is for a function that loads a time zone, or the like.
	workPerSlowCall = 32 << 10
)

// ErrTooCostly is the use of an Account past MaxWork.
var ErrTooCostly = errors.New("the step's tags and expressions are over the limit of work in all; do this in a pod")

// Account sums the work of the scopes that share it. Its zero value is ready for use.
type Account struct {
	// Total, if set, is added to as well.
	Total *int

	spent int
}

func (a *Account) charge(work int) {
	a.spent += work
	if a.Total != nil {
		*a.Total += work
	}
}

func (a *Account) isOverdrawn() bool { return a.spent > MaxWork }

func (s *Scope) account() *Account {
	if s.Account == nil {
		s.Account = &Account{}
	}
	return s.Account
}

// When is the function of that name, charged to the scope.
func (s *Scope) When(text string) (bool, error) {
	s.account().charge(len(text) * workPerSourceByte)
	if s.account().isOverdrawn() {
		return false, ErrTooCostly
	}
	return When(text)
}

// chargeWork panics past the limit, as the meter's other charges do.
func (m *meter) chargeWork(work int) {
	m.account.charge(work)
	if m.account.isOverdrawn() {
		panic(ErrTooCostly)
	}
}

func forecastSlowCall(m *meter, _ []any) { m.chargeWork(workPerSlowCall) }

// nodeCounter is an ast.Visitor.
type nodeCounter int

func (c *nodeCounter) Visit(*ast.Node) { *c++ }

func workOfIteration(body ast.Node) int {
	var nodes nodeCounter
	ast.Walk(&body, &nodes)
	return workPerIteration + int(nodes)*workPerNode
}
