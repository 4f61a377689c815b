// Package memory divides a process's memory among what it holds and does, so that no workflow and no request can take
// it all.
//
// Whatever holds memory has a Claim on a Pool, and sizes it before it grows. A full pool first has its cache let go of
// what is idle. It then keeps large claims waiting, and lets one at a time through, so that nothing waits for ever.
package memory

// DefaultBudget is for a process that knows of no limit.
const DefaultBudget = 4 << 30

// Budget is the bytes that a process may use. What its pools leave is for the one claim that each lets past its
// capacity, the pods' watch, and garbage.
type Budget struct {
	Bytes int
	// Workflows has the controller's folded workflows, and Decisions what it makes until that is committed.
	Workflows, Decisions *Pool
	// Reads has what is folded for readers, and their answers. Lists has the pages of listings, and Requests has bodies
	// with what they decode to. A request claims from Requests, Lists and Reads in that order.
	Reads, Lists, Requests *Pool
}

// NewBudget has empty pools.
func NewBudget(bytes int) *Budget {
	return &Budget{
		Bytes:     bytes,
		Workflows: NewPool("workflows", bytes/3), Decisions: NewPool("decisions", bytes/16),
		Reads: NewPool("reads", bytes/4), Lists: NewPool("lists", bytes/32), Requests: NewPool("requests", bytes/16),
	}
}

// Pools gives all of them.
func (b *Budget) Pools() []*Pool {
	return []*Pool{b.Workflows, b.Decisions, b.Reads, b.Lists, b.Requests}
}

// OneWorkflow is the most that a workflow may take, folded and shown.
func (b *Budget) OneWorkflow() int { return b.Bytes / 4 }
