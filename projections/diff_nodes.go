package projections

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// NodeDiff is a step that differed. Its path is the steps' names from the root, which is ".". The side of a
// run that did not have it is nil.
type NodeDiff struct {
	Path    string       `json:"path"`
	A       *NodeSummary `json:"a"`
	B       *NodeSummary `json:"b"`
	Changes []Change     `json:"changes,omitempty"`
}

// NodeSummary is how a step went in one run.
type NodeSummary struct {
	ID      string       `json:"id"`
	Phase   events.Phase `json:"phase"`
	Seconds float64      `json:"seconds"`
}

// LoopDiff sums up a loop in which more items differed than are listed.
type LoopDiff struct {
	Path string `json:"path"`
	// A and B count the items by their phase.
	A         map[events.Phase]int `json:"a"`
	B         map[events.Phase]int `json:"b"`
	Differing int                  `json:"differing"`
	Listed    int                  `json:"listed"`
}

const (
	itemsListed = 5
	// A step's duration differs if it does by this many seconds, and by this share of the shorter.
	notableSeconds, notableShare = 2, 0.25
)

type nodeComparison struct {
	a, b          *Run
	differing     []NodeDiff
	loops         []LoopDiff
	same, omitted int
}

// compare passes over what is inside a node that only one run has.
func (c *nodeComparison) compare(path string, a, b *history.Node) {
	if a == nil && b == nil {
		return
	}
	diff := NodeDiff{Path: path, A: c.a.nodeSummary(a), B: c.b.nodeSummary(b)}
	if a == nil || b == nil {
		c.differing = append(c.differing, diff)
		return
	}
	diff.Changes = changesOf(c.a.nodeValues(a), c.b.nodeValues(b))
	left, right := stepsIn(a), stepsIn(b)
	gap := math.Abs(diff.A.Seconds - diff.B.Seconds)
	tookOtherTime := isLeaf(a) && gap >= notableSeconds && gap >= notableShare*min(diff.A.Seconds, diff.B.Seconds)
	if len(diff.Changes) > 0 || a.Phase != b.Phase || tookOtherTime {
		c.differing = append(c.differing, diff)
	} else {
		c.same++
	}
	for _, name := range left.order {
		c.compareStep(path, name, left.byName[name], right.byName[name])
	}
	for _, name := range right.order {
		if left.byName[name] == nil {
			c.compareStep(path, name, nil, right.byName[name])
		}
	}
}

func (c *nodeComparison) compareStep(within, name string, a, b []*history.Node) {
	path := strings.TrimPrefix(within+"."+name, "..")
	aLoops, bLoops := isLoop(a), isLoop(b)
	if !aLoops {
		a = append(a, nil)
	}
	if !bLoops {
		b = append(b, nil)
	}
	switch {
	case !aLoops && !bLoops:
		c.compare(path, a[0], b[0])
		return
	case !aLoops:
		c.compare(path, a[0], nil)
		a = nil
	case !bLoops:
		c.compare(path, nil, b[0])
		b = nil
	}
	c.compareLoop(path, a, b)
}

func isLoop(runs []*history.Node) bool { return len(runs) > 0 && runs[0].ItemValue() != nil }

// compareLoop lists a few of the items that differ, those whose outcome does first.
func (c *nodeComparison) compareLoop(path string, a, b []*history.Node) {
	var otherOutcome, others []nodeComparison
	loop := LoopDiff{Path: path, A: phasesOf(a), B: phasesOf(b)}
	for _, pair := range pairItems(a, b) {
		item := nodeComparison{a: c.a, b: c.b}
		label := expression.Abbreviate(spec.ItemLabel(cmp.Or(pair[0], pair[1]).ItemValue()))
		item.compare(fmt.Sprintf("%s(%s)", path, label), pair[0], pair[1])
		c.same += item.same
		if len(item.differing) == 0 {
			continue
		}
		loop.Differing++
		c.omitted += item.omitted + len(item.differing)
		list := &others
		if wentWrong(pair[0]) != wentWrong(pair[1]) {
			list = &otherOutcome
		}
		if len(*list) < itemsListed {
			*list = append(*list, item)
		}
	}
	loop.Listed = min(loop.Differing, itemsListed)
	for _, item := range append(otherOutcome, others...)[:loop.Listed] {
		c.differing, c.loops = append(c.differing, item.differing...), append(c.loops, item.loops...)
		c.omitted -= len(item.differing)
	}
	if loop.Differing > loop.Listed {
		c.loops = append(c.loops, loop)
	}
}

func wentWrong(n *history.Node) bool { return n != nil && n.Phase.Unsuccessful() }

func phasesOf(nodes []*history.Node) map[events.Phase]int {
	counts := map[events.Phase]int{}
	for _, n := range nodes {
		counts[n.Phase]++
	}
	return counts
}

// pairItems matches equal items wherever they are in their lists, and the rest in their order.
func pairItems(a, b []*history.Node) (pairs [][2]*history.Node) {
	byItem, paired := map[string][]*history.Node{}, map[*history.Node]bool{}
	for _, n := range b {
		byItem[string(n.ItemValue())] = append(byItem[string(n.ItemValue())], n)
	}
	for _, n := range a {
		pair := [2]*history.Node{n}
		if equal := byItem[string(n.ItemValue())]; len(equal) > 0 {
			pair[1], paired[equal[0]], byItem[string(n.ItemValue())] = equal[0], true, equal[1:]
		}
		pairs = append(pairs, pair)
	}
	rest := slices.DeleteFunc(slices.Clone(b), func(n *history.Node) bool { return paired[n] })
	for i := range pairs {
		if pairs[i][1] == nil && len(rest) > 0 {
			pairs[i][1], rest = rest[0], rest[1:]
		}
	}
	for _, n := range rest {
		pairs = append(pairs, [2]*history.Node{nil, n})
	}
	return pairs
}

// steps are what a node contains, by the names that the manifest gives them. A loop's has its items.
type steps struct {
	order  []string
	byName map[string][]*history.Node
}

// stepsIn looks through groups, so that a step is found after another was put before it.
func stepsIn(n *history.Node) (found steps) {
	var add func(nodes []*history.Node)
	add = func(nodes []*history.Node) {
		for _, inner := range nodes {
			name := inner.StepName()
			switch {
			case inner.Type == events.NodeStepGroup || inner.Type == events.NodeTaskGroup:
				add(slices.Concat(inner.Children, inner.Hooks))
				continue
			case inner.Owner != nil && inner.Owner.Type == events.NodeTaskGroup:
				name = inner.Owner.StepName()
				name += strings.TrimPrefix(inner.Name, inner.Owner.Name)
			case name == "":
				name = strings.TrimPrefix(inner.Name, cmp.Or(inner.Owner, inner.Parent).Name+".")
			}
			if found.byName == nil {
				found.byName = map[string][]*history.Node{}
			}
			if found.byName[name] == nil {
				found.order = append(found.order, name)
			}
			found.byName[name] = append(found.byName[name], inner)
		}
	}
	add(lastAttempt(n).Children)
	add(n.Hooks)
	return found
}

// lastAttempt speaks for a Retry node.
func lastAttempt(n *history.Node) *history.Node {
	if n.Type == events.NodeRetry && len(n.Children) > 0 {
		return n.Children[len(n.Children)-1]
	}
	return n
}

// isLeaf is false for a node whose duration and message only follow from those of others.
func isLeaf(n *history.Node) bool {
	last := lastAttempt(n)
	return len(last.Children) == 0 || last.Pod != nil
}

func (r *Run) nodeSummary(n *history.Node) *NodeSummary {
	if n == nil {
		return nil
	}
	return &NodeSummary{ID: n.ID, Phase: n.Phase, Seconds: r.seconds(n.StartedAt, n.FinishedAt)}
}

func (r *Run) nodeValues(n *history.Node) values {
	last := lastAttempt(n)
	facts := values{"template": n.Template, "attempts": "1"}
	if n.Type == events.NodeRetry {
		facts["attempts"] = strconv.Itoa(len(n.Children))
	}
	if item := n.ItemValue(); item != nil {
		facts["item"] = spec.ItemText(item)
	}
	// A node's ID has the workflow's name in it, and the child that failed is listed by itself.
	if message := cmp.Or(last.Message, n.Message); message != "" && last.Cause != events.CauseStepFailed {
		facts["message"] = message
	}
	if last.ExitCode != nil {
		facts["exitCode"] = strconv.Itoa(*last.ExitCode)
	}
	if n.Memo != nil && n.Memo.Hit {
		facts["cache"] = "hit"
	}
	r.addValues(facts, "inputs.", events.Outputs{Parameters: last.Inputs, Artifacts: last.InputArtifacts})
	r.addValues(facts, "outputs.", last.Outputs)
	return facts
}
