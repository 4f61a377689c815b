package projections

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
)

// Graph is a workflow as its author thinks of it: steps, tasks and loops inside one another, with those still to come.
// Groups of steps are not in it, and attempts are inside their step.
type Graph struct {
	// Top is no node's. It holds the entrypoint and the workflow's hooks.
	Top   *Part
	parts map[string]*Part
	// shown is the state that the parts take their phases from.
	shown *history.Workflow
}

// Part is a step, a task, a loop, an item, an attempt, a hook or a container.
type Part struct {
	// Key stays the same from before the part starts.
	Key, Label, Template string
	// Node is nil for what has not started, and for a loop in steps. Phase is empty for what has not started.
	Node           *history.Node
	Phase          events.Phase
	Began, Ended   time.Time
	IsLoop, IsHook bool
	Parent         *Part
	// Parts are inside it: those of its last attempt, if it has attempts. A loop has Items of them in the end.
	Parts []*Part
	Items int
	// Needs are beside it. The steps of a group share one slice.
	Needs, Attempts, Hooks []*Part
}

// GraphOf has the parts that a workflow has in one state, as they stood in another, which may be an earlier one. So a
// graph keeps its shape while its history is replayed.
func GraphOf(shape, shown *history.Workflow) *Graph {
	g := &Graph{Top: &Part{Label: shown.Stream.Name, Phase: shown.Phase}, parts: map[string]*Part{}, shown: shown}
	if len(shape.Nodes) > 0 {
		root := shape.Nodes[0]
		g.Top.adopt(g.ofNode(root, root.ID, cmp.Or(root.DisplayName, root.Template, root.Name)))
	}
	return g
}

// Find takes a part's key or a node's ID. It gives nil if there is none.
func (g *Graph) Find(key string) *Part { return g.parts[key] }

// adopt puts a part inside, with its hooks after it. A loop's parts are its items alone.
func (p *Part) adopt(inner *Part) {
	p.Parts, inner.Parent = append(p.Parts, inner), p
	for _, hook := range inner.Hooks {
		if !p.IsLoop {
			p.adopt(hook)
		}
	}
}

func (g *Graph) ofNode(n *history.Node, key, label string) *Part {
	p := &Part{Key: key, Label: label, Template: n.Template, Node: g.shown.Node(n.Name), IsHook: n.Owner != nil}
	g.parts[key], g.parts[n.ID] = p, p
	if p.Node != nil {
		p.Phase, p.Began, p.Ended = p.Node.Phase, p.Node.StartedAt, p.Node.FinishedAt
	}
	for _, hook := range n.Hooks {
		added := g.ofNode(hook, hook.ID, "on "+hook.Hook)
		added.Needs, added.Parent, p.Hooks = []*Part{p}, p, append(p.Hooks, added)
	}
	switch n.Type {
	case events.NodeRetry:
		g.addAttempts(p, n)
	case events.NodeSteps, events.NodeDAG:
		if g.shown.Imported != nil {
			g.addImported(p, n)
		} else {
			g.addDeclared(p, n)
		}
	case events.NodeTaskGroup:
		p.IsLoop = g.shown.Imported != nil
		if p.IsLoop {
			g.addChildren(p, n)
		}
	case events.NodePod:
		g.addChildren(p, n)
	}
	return p
}

func (g *Graph) addAttempts(p *Part, n *history.Node) {
	for _, child := range n.Children {
		attempt := g.ofNode(child, child.ID, p.Label+strings.TrimPrefix(child.Name, n.Name))
		attempt.Parent = p
		if attempt.Node != nil || child.Position == 0 {
			p.Parts = attempt.Parts
		}
		if attempt.Node != nil {
			p.Attempts = append(p.Attempts, attempt)
		}
	}
}

// addImported goes by the nodes alone, since a run of Argo's has no record of what was declared.
func (g *Graph) addImported(p *Part, n *history.Node) {
	if n.Type == events.NodeDAG {
		g.addChildren(p, n)
		return
	}
	var earlier []*Part
	for _, group := range n.Children {
		var steps []*Part
		for _, step := range group.Children {
			added := g.ofNode(step, step.ID, step.ShortName())
			added.Needs, steps = earlier, append(steps, added)
			p.adopt(added)
		}
		earlier = steps
	}
}

func (g *Graph) addChildren(p *Part, n *history.Node) {
	for _, member := range n.Children {
		p.adopt(g.ofNode(member, member.ID, member.ShortName()))
	}
	for _, member := range n.Children {
		for _, need := range member.Needs() {
			g.parts[member.ID].Needs = append(g.parts[member.ID].Needs, g.parts[need.ID])
		}
	}
}

// addDeclared adds a node's steps, or the tasks that its targets need.
func (g *Graph) addDeclared(p *Part, n *history.Node) {
	parts := make([]*Part, len(n.Steps))
	var earlier, group []*Part
	for i := range n.Steps {
		step := &n.Steps[i]
		if i > 0 && step.Group != n.Steps[i-1].Group {
			earlier, group = group, nil
		}
		if step.Wanted {
			parts[i] = g.ofStep(step, n.ID+"."+step.Name)
			parts[i].Needs, group = earlier, append(group, parts[i])
			p.adopt(parts[i])
		}
	}
	for i, part := range parts {
		for _, need := range n.Steps[i].Needs {
			if part != nil {
				part.Needs = append(part.Needs, parts[need])
			}
		}
	}
}

func (g *Graph) ofStep(step *history.Step, key string) *Part {
	p := &Part{Key: key, Label: step.Name, Template: step.Template}
	g.parts[key] = p
	if step.Node != nil {
		p = g.ofNode(step.Node, key, cmp.Or(step.Node.DisplayName, step.Name))
	}
	p.Items, p.IsLoop = len(step.Items), len(step.Items) > 0
	if !p.IsLoop {
		return p
	}
	for _, run := range step.Runs() {
		p.adopt(g.ofNode(run, run.ID, run.ShortName()))
		p.Template = run.Template
	}
	if step.Node == nil {
		p.Sum()
	}
	return p
}

// Sum gives a part that has no node the phase and the times of what is inside it.
func (p *Part) Sum() {
	for _, inner := range p.Parts {
		p.Began = moment.Earliest(p.Began, inner.Began)
		if inner.Ended.After(p.Ended) {
			p.Ended = inner.Ended
		}
	}
	switch tally := p.Tally(); {
	case tally.Ahead == tally.Total():
	case tally.Running+tally.Pending > 0 || tally.Ahead > 0 && tally.Failed == 0:
		p.Phase, p.Ended = events.Running, time.Time{}
	case tally.Failed > 0:
		p.Phase = events.Failed
	case tally.Succeeded > 0:
		p.Phase = events.Succeeded
	default:
		p.Phase = events.Skipped
	}
}

// Tally counts parts by how they stand. Ahead have not started.
type Tally struct{ Succeeded, Skipped, Failed, Running, Pending, Ahead int }

// Total counts all.
func (t Tally) Total() int {
	return t.Succeeded + t.Skipped + t.Failed + t.Running + t.Pending + t.Ahead
}

// Tally counts the parts directly inside.
func (p *Part) Tally() Tally {
	tally := Tally{Ahead: max(0, p.Items-len(p.Parts))}
	for _, inner := range p.Parts {
		switch inner.Phase {
		case events.Succeeded:
			tally.Succeeded++
		case events.Skipped, events.Omitted:
			tally.Skipped++
		case events.Failed, events.Error:
			tally.Failed++
		case events.Running:
			tally.Running++
		case events.Pending:
			tally.Pending++
		default:
			tally.Ahead++
		}
	}
	return tally
}

// Latest is the part's last attempt, or the part itself if it has none.
func (p *Part) Latest() *Part {
	if len(p.Attempts) == 0 {
		return p
	}
	return p.Attempts[len(p.Attempts)-1]
}

// Urgency is highest for what somebody would look for first.
func (p *Part) Urgency() int {
	switch p.Phase {
	case events.Failed, events.Error:
		return 3
	case events.Running:
		return 2
	case events.Pending:
		return 1
	}
	return 0
}

// ByUrgency gives the parts in a new slice, with the urgent ones first.
func ByUrgency(parts []*Part) []*Part {
	return slices.SortedStableFunc(slices.Values(parts), func(a, b *Part) int { return b.Urgency() - a.Urgency() })
}

// Causes are the parts of the workflow's Culprits.
func (g *Graph) Causes(limit int) (causes []*Part) {
	for _, n := range g.shown.Culprits(limit) {
		if n.IsAttempt() {
			n = n.Parent
		}
		if part := g.parts[n.ID]; part != nil {
			causes = append(causes, part)
		}
	}
	return causes
}
