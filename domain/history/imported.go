package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/history/legacy"
	"github.com/wakeline/wakeline/events"
)

// applyImported makes a whole finished run of one event.
func (w *Workflow) applyImported(e events.WorkflowImported, at time.Time) {
	w.Imported, w.ImportedAt = &e, at
	labels := read[map[string]string](objectOf(objectOf(e.Manifest)["metadata"])["labels"])
	w.Definition = Definition{Manifest: e.Manifest, Version: w.Version, MergedSpec: e.MergedSpec, Labels: labels}
	w.Parameters = w.Definition.Arguments()
	outputs := read[argoValues](e.Outputs)
	w.Outputs, w.OutputArtifacts = outputs.Parameters, outputs.artifactsIn(e.Store())
	for _, n := range importedTree(read[map[string]argoNode](e.Nodes), e) {
		w.register(n)
		n.blameChildren()
	}
	w.Ledger.addImported(w.Nodes, w.Version)
	w.CreatedAt, w.StartedAt, w.Progress, w.Usage, w.Live = e.CreatedAt, e.StartedAt, e.Progress, maps.Clone(e.Usage), !e.Removed
	end := events.WorkflowEnd{Message: e.Message, ExpiresAt: e.ExpiresAt}
	if e.Phase.Unsuccessful() {
		end.Cause = events.CauseUnknown
	}
	if root := w.Root(); root != nil && root.Phase.Unsuccessful() && (e.Message == root.Message || e.Message == "") {
		step := root.Blamed(1)[0]
		end.Cause = events.CauseStepFailed
		end.FailedStep = &events.FailedStep{Node: step.Name, Cause: step.Cause, Message: step.Message}
	}
	w.finish(e.Phase, end, e.FinishedAt)
}

// blameChildren works out the cause of an imported node's failure, which Argo has only in its message.
func (n *Node) blameChildren() {
	if !n.Phase.Unsuccessful() {
		return
	}
	n.Cause = events.CauseUnknown
	named, passesOn := legacy.ReadMessage(n.Message)
	for i, child := range n.Children {
		isLastAttempt := n.Type != events.NodeRetry || i == len(n.Children)-1
		isNamed := named == "" || named == child.ID || child.Type == events.NodeStepGroup
		if passesOn && child.Phase.Unsuccessful() && isLastAttempt && isNamed {
			n.Cause, n.Culprits = events.CauseStepFailed, append(n.Culprits, child)
		}
	}
}

// CountImported counts the nodes in Argo's status.nodes, and gives an error if those or its outputs cannot be read.
func CountImported(nodes, outputs json.RawMessage) (int, error) {
	var byID map[string]argoNode
	if err := json.Unmarshal(nodes, &byID); len(nodes) > 0 && err != nil {
		return 0, fmt.Errorf("status.nodes: %w", err)
	}
	if err := json.Unmarshal(outputs, &argoValues{}); len(outputs) > 0 && err != nil {
		return 0, fmt.Errorf("status.outputs: %w", err)
	}
	return len(byID), nil
}

// ReadProgress reads Argo's N/M. It gives zero for any other text.
func ReadProgress(text string) (progress events.Progress) {
	_, _ = fmt.Sscanf(text, "%d/%d", &progress.Done, &progress.Total)
	return progress
}

// argoNode is an entry of Argo's status.nodes. Its Children are what ran next, not what it contains.
type argoNode struct {
	Name, DisplayName, Message string
	Type                       events.NodeType
	Phase                      events.Phase
	TemplateName               string
	TemplateRef                *events.TemplateRef
	BoundaryID, HostNodeName   string
	StartedAt, FinishedAt      time.Time
	Progress                   string
	ResourcesDuration          map[string]int64
	Inputs, Outputs            argoValues
	Children                   []string
	NodeFlag                   struct{ Hooked bool }
}

type argoValues struct {
	Parameters []events.Parameter
	Artifacts  []struct {
		events.Artifact
		Deleted bool
	}
	Result   *string
	ExitCode string
}

// artifactsIn gives those that are still in a store that Wakeline knows, with their whole locations.
func (v argoValues) artifactsIn(repository events.Location) (artifacts []events.Artifact) {
	for _, artifact := range v.Artifacts {
		if artifact.IsKeyOnly() && !repository.IsZero() {
			artifact.Location = repository.WithKey(artifact.Key())
		}
		artifact.Folder, artifact.GC = nil, ""
		if !artifact.Deleted && !artifact.IsZero() {
			artifacts = append(artifacts, artifact.Artifact)
		}
	}
	return artifacts
}

// importedNode is what an imported node has in place of a step.
type importedNode struct {
	argoNode
	needs []*Node
}

func (a argoNode) node(id string, e events.WorkflowImported) *Node {
	n := &Node{
		Name: a.Name, ID: id, DisplayName: a.DisplayName, Type: a.Type, Template: a.TemplateName, Host: a.HostNodeName,
		Inputs: a.Inputs.Parameters, InputArtifacts: a.Inputs.artifactsIn(e.Store()),
		Outcome: Outcome{
			Phase: a.Phase, Message: a.Message, StartedAt: a.StartedAt, FinishedAt: cmp.Or(a.FinishedAt, e.FinishedAt),
		},
		Outputs: events.Outputs{
			Parameters: a.Outputs.Parameters, Artifacts: a.Outputs.artifactsIn(e.Store()), Result: a.Outputs.Result,
		},
		imported: &importedNode{argoNode: a},
	}
	if a.TemplateRef != nil {
		n.Template, n.Origin = a.TemplateRef.Template, a.TemplateRef.Origin()
	}
	if code, err := strconv.Atoi(a.Outputs.ExitCode); err == nil {
		n.ExitCode = &code
	}
	if a.Type == events.NodePod { // Argo's other nodes hold sums.
		n.Progress, n.Usage = ReadProgress(a.Progress), a.ResourcesDuration
	}
	return n
}

// openings are what follows the name of a group in the names of the nodes inside it.
var openings = map[events.NodeType]string{events.NodeStepGroup: ".", events.NodeTaskGroup: "(", events.NodeRetry: "("}

// importedTree works out from names and edges what contains what. A node goes only under one with a shorter
// name, or under the root, so whatever Argo wrote makes a tree. The root is first, and each node before its own.
func importedTree(given map[string]argoNode, e events.WorkflowImported) []*Node {
	byID, byName := make(map[string]*Node, len(given)), make(map[string]*Node, len(given))
	for id, each := range given {
		byID[id] = each.node(id, e)
	}
	nodes := slices.SortedFunc(maps.Values(byID), func(a, b *Node) int {
		return cmp.Or(
			a.StartedAt.Compare(b.StartedAt), cmp.Compare(len(a.Name), len(b.Name)),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID),
		)
	})
	if len(nodes) == 0 {
		return nil
	}
	root := slices.MinFunc(nodes, func(a, b *Node) int { return cmp.Compare(len(a.Name), len(b.Name)) })
	for _, n := range nodes {
		byName[n.Name] = n
		opening := openings[n.Type]
		for _, id := range n.imported.Children {
			if next := byID[id]; next != nil && opening != "" && strings.HasPrefix(next.Name, n.Name+opening) {
				next.Parent = n
			}
		}
	}
	for _, n := range nodes {
		if n != root {
			n.attach(root, byID[n.imported.BoundaryID], byName)
		}
	}
	ordered := root.descend(nil)
	for _, n := range ordered {
		for _, id := range n.imported.Children {
			byID[id].follow(n)
		}
	}
	return ordered
}

func (n *Node) attach(root, boundary *Node, byName map[string]*Node) {
	owner, hook := strings.TrimSuffix(n.Name, ".onExit"), events.ExitHook
	if at := strings.LastIndex(n.Name, ".hooks."); owner == n.Name && at >= 0 {
		owner, hook = n.Name[:at], n.Name[at+len(".hooks."):]
	}
	isHook := owner != n.Name && byName[owner] != nil && (n.imported.NodeFlag.Hooked || boundary == nil)
	switch {
	case n.Parent != nil:
	case isHook:
		n.Owner, n.Hook = byName[owner], hook
		n.Owner.Hooks = append(n.Owner.Hooks, n)
		return
	case boundary != nil && len(boundary.Name) < len(n.Name):
		n.Parent = boundary
	default:
		n.Parent = root
	}
	n.Position, n.Parent.Children = len(n.Parent.Children), append(n.Parent.Children, n)
}

func (n *Node) descend(ordered []*Node) []*Node {
	ordered = append(ordered, n)
	for _, inner := range slices.Concat(n.Children, n.Hooks) {
		inner.Boundary = n.Boundary
		if inner.Owner == nil && n.isBoundary() {
			inner.Boundary = n
		}
		ordered = inner.descend(ordered)
	}
	return ordered
}

// follow notes that a task, or a set's member, needs the one of its own level that before is part of.
func (n *Node) follow(before *Node) {
	if n == nil || n.Parent == nil || (n.Parent.Type != events.NodeDAG && n.Type != events.NodeContainer) {
		return
	}
	for before != nil && before.Parent != n.Parent {
		before = cmp.Or(before.Parent, before.Owner)
	}
	if before != nil && before != n && !slices.Contains(n.imported.needs, before) {
		n.imported.needs = append(n.imported.needs, before)
	}
}
