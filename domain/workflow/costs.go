package workflow

import "github.com/wakeline/wakeline/domain/expression"

// workPerDecision is the work of tags and expressions after which a decision starts nothing more, and leaves the rest
// to the next.
const workPerDecision = 64 << 20

// costs meters the work of a decision, or of preparing an effect.
type costs struct {
	isOpen bool
	spent  int
	// accounts has each node's for the move in hand, so that a template is bounded as a whole, however many outputs
	// and hooks it has. They begin with the move, as they do when it is replayed.
	accounts map[string]*expression.Account

	// postponed is what has been heard of pods, and left to the next decision. It is known to this process alone: one
	// that loads the workflow asks for its pods afresh.
	postponed []Input
}

func (co *costs) open() {
	co.isOpen, co.spent = true, 0
	co.beginMove()
}

// reopen goes on with the work of the last decision.
func (co *costs) reopen() {
	co.isOpen = true
	co.beginMove()
}

func (co *costs) close() { co.isOpen, co.accounts = false, nil }

func (co *costs) beginMove() { clear(co.accounts) }

func (co *costs) isSpent() bool { return co.spent >= workPerDecision }

// newAccount is nil for a reader, who must change nothing.
func (co *costs) newAccount() *expression.Account {
	if !co.isOpen {
		return nil
	}
	return &expression.Account{Total: &co.spent}
}

func (co *costs) accountOf(n *Node) *expression.Account {
	if co.isOpen && co.accounts[n.Name] == nil {
		if co.accounts == nil {
			co.accounts = map[string]*expression.Account{}
		}
		co.accounts[n.Name] = co.newAccount()
	}
	return co.accounts[n.Name]
}

// WasCostly reports whether the last Decide or Prepare did a decision's fill of work, so that the next may well too.
func (s *State) WasCostly() bool { return s.costs.isSpent() }

// cutIfCostly has nothing more start in a decision that has done its fill. The move records where that was.
func (s *State) cutIfCostly() {
	if s.costs.isSpent() {
		s.journal.fill()
	}
}

// takeInTurn takes news of a pod, or postpones it: a step's end may have costly outputs and metrics. The UID of a new
// pod cannot wait, since the pod would be created again.
func (s *State) takeInTurn(podName string, news Input) {
	p := s.pods.byName[podName]
	if s.costs.isSpent() && s.pods.live.Has(p) && p.UID != "" {
		s.costs.postponed = append(s.costs.postponed, news)
		s.cutIfCostly()
		return
	}
	s.take(news)
}

// takePostponed leaves some only if the decision has done its fill, so later news of a pod never overtakes earlier.
func (s *State) takePostponed() {
	if s.Halted != "" {
		s.costs.postponed = nil
	}
	for len(s.costs.postponed) > 0 && !s.costs.isSpent() {
		next := s.costs.postponed[0]
		s.costs.postponed = s.costs.postponed[1:]
		s.take(next)
	}
	s.cutIfCostly()
}
