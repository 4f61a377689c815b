package history

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Node is one vertex of a workflow's tree.
type Node struct {
	Name, ID    string
	DisplayName string
	Type        events.NodeType
	Template    string
	Origin      events.Origin
	// Serial counts the nodes that the workflow had made before this one, in all its runs.
	Serial int

	// Parent contains the node. Boundary is the nearest Steps or DAG node above it.
	Parent, Boundary *Node
	Children         []*Node
	// Position is the node's place among its parent's children: for an attempt, the retries before it.
	Position int

	// A hook's node has no Parent. It has an Owner, which lists it in Hooks, and its name there as Hook.
	Owner *Node
	Hook  string
	Hooks []*Node
	// Hooked is set on a node whose hooks may run.
	Hooked bool

	// Step is what the node runs, and Item its place in that step's loop. Attempts share their Retry node's.
	Step *Step
	Item int
	// Plan is set on a node that has steps, tasks or containers. Steps says what has become of the first two.
	Plan  *Plan
	Steps []Step

	Outcome
	// Culprits are the first few nodes whose failure this one passes on.
	Culprits []*Node
	// Held is set until the node is admitted. Final marks a failure that another attempt could not mend.
	Held, Final bool

	Inputs         []events.Parameter
	InputArtifacts []events.Artifact
	Outputs        events.Outputs
	// DeletedArtifacts names the outputs that artifactGC has deleted.
	DeletedArtifacts []string
	ExitCode         *int
	Host             string
	// Pod is a Pod node's current pod. One that is held has only a PlannedPod.
	Pod, PlannedPod *Pod
	// Anchored is set if its pod makes something that the workflow owns.
	Anchored bool
	// Progress and Usage are the node's own, without what it contains.
	Progress events.Progress
	Usage    map[string]int64
	Memo     *Memo
	// Approval is set on a Suspend node that not everybody may end.
	Approval *events.ApprovalRules
	// Daemoned is set on a step from when its daemon was first ready, and Address is that of its latest pod.
	Daemoned bool
	Address  string

	// targets are the places of the tasks that decide a DAG.
	targets  []int
	hasLocks bool
	imported *importedNode
}

// Pod is a pod that a node has, had, or is about to have.
type Pod struct {
	Name, UID string
	// Replacements counts the pods that the node had before this one.
	Replacements int
	// LostAt is set while something else deletes the pod.
	LostAt time.Time
	// Upload has the outputs that were too large for its termination message.
	Upload            *events.OutputsReceived
	Deleted, LogSaved bool
	// LogProblem says what is missing from the saved log.
	LogProblem string
	Footprint  events.Footprint
	// Pool is set if the step waits for a worker, or has been given to one. Worker then names that pod, and UID is its.
	Pool   events.Pool
	Worker string
	// Unshared says why a step that waited for a worker has a pod of its own.
	Unshared string

	node        *Node
	undelivered bool
	// notBefore is when its step was admitted, or given to a worker, in Unix milliseconds. charge is set at its end.
	notBefore int64
	charge    *charge
}

// IsShared reports whether the step is for a worker, so that Kubernetes has no pod of this name.
func (p *Pod) IsShared() bool { return p.Pool.ID != "" }

// Memo is what a memoized node has asked of its cache.
type Memo struct {
	events.CacheKey
	// Since is the oldest entry that will do.
	Since         time.Time
	Answered, Hit bool
}

// OrdinalMark comes before the number that sets a node apart from an earlier one of the same name.
const OrdinalMark = "~"

// PlainName is the node's name in Argo, which another node may have too.
func (n *Node) PlainName() string {
	if stem, marked := strings.CutSuffix(strings.TrimRight(n.Name, "0123456789"), OrdinalMark); marked {
		return stem
	}
	return n.Name
}

// ShortName is the node's name within its steps or DAG, unless its template gives it another.
func (n *Node) ShortName() string { return cmp.Or(n.DisplayName, n.NameInBoundary()) }

// NameInBoundary is the node's name within its steps or DAG.
func (n *Node) NameInBoundary() string {
	name := n.PlainName()
	if n.Boundary != nil {
		name = strings.TrimPrefix(name, n.Boundary.Name)
		if n.Type != events.NodeStepGroup {
			_, name, _ = strings.Cut(name, ".")
		}
	}
	return name
}

// IsAttempt reports whether the node is one try of a Retry node.
func (n *Node) IsAttempt() bool { return n.Parent != nil && n.Parent.Type == events.NodeRetry }

// IsRun reports whether the node is a step, a task or one item of either.
func (n *Node) IsRun() bool { return n.Step != nil && !n.IsAttempt() && n.Type != events.NodeTaskGroup }

func (n *Node) isBoundary() bool { return n.Type == events.NodeSteps || n.Type == events.NodeDAG }

// StepName names the step or task that a node runs, which is the same in another run.
func (n *Node) StepName() string {
	switch {
	case n.imported != nil && n.Parent != nil && n.Type != events.NodeStepGroup:
		return n.DisplayName
	case n.Step == nil:
		return ""
	}
	return n.Step.Name
}

// ItemValue is nil outside a loop.
func (n *Node) ItemValue() json.RawMessage {
	if n.IsRun() && n.Item < len(n.Step.Items) {
		return n.Step.Items[n.Item]
	}
	return nil
}

// Needs gives the nodes of the tasks that a task waited for, or of the containers that a set's member did.
func (n *Node) Needs() []*Node {
	switch {
	case n.imported != nil:
		return n.imported.needs
	case n.Parent == nil:
		return nil
	case n.Type == events.NodeContainer:
		return n.memberNeeds()
	case n.Parent.Type != events.NodeDAG || n.Step == nil:
		return nil
	}
	return n.Parent.nodesOfSteps(n.Step.Needs)
}

// Targets gives the nodes that a DAG's targets have so far, or the last members of a pod's set.
func (n *Node) Targets() []*Node {
	switch {
	case n.imported != nil:
		return n.Children
	case n.isBoundary():
		return n.nodesOfSteps(n.targets)
	}
	return n.lastMembers()
}

// TargetSteps are the places in Steps of the tasks that decide a DAG.
func (n *Node) TargetSteps() []int { return n.targets }

func (n *Node) nodesOfSteps(places []int) (nodes []*Node) {
	for _, place := range places {
		if node := n.Steps[place].Node; node != nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (n *Node) members() []events.Member {
	if n.Plan == nil {
		return nil
	}
	return n.Plan.Members
}

func (n *Node) memberNeeds() (needs []*Node) {
	members := n.Parent.members()
	if n.Position >= len(members) {
		return nil
	}
	for _, place := range members[n.Position].Needs {
		if place < len(n.Parent.Children) {
			needs = append(needs, n.Parent.Children[place])
		}
	}
	return needs
}

// lastMembers are those that no other depends on.
func (n *Node) lastMembers() []*Node {
	return slices.DeleteFunc(slices.Clone(n.Children), func(child *Node) bool {
		needsChild := func(other events.Member) bool { return slices.Contains(other.Needs, child.Position) }
		return slices.ContainsFunc(n.members(), needsChild)
	})
}

// TemplateRef is the reference by which the node's step named its template, or nil.
func (n *Node) TemplateRef() *events.TemplateRef {
	if n.Step == nil || n.Step.TemplateRef == nil || n.Type == events.NodeTaskGroup {
		return nil
	}
	if n.Origin.Name == "" {
		return n.Step.TemplateRef
	}
	return &events.TemplateRef{
		Name: n.Origin.Name, Template: n.Template, ClusterScope: n.Origin.Kind == events.KindClusterTemplate,
	}
}

// Images gives the images that a pod's template names, by container.
func (n *Node) Images() map[string]string {
	if n.Pod == nil || n.Plan == nil {
		return nil
	}
	return n.Plan.Images
}

// ImageIDs gives what the node's containers ran, by their names, as far as that is known.
func (n *Node) ImageIDs() map[string]string {
	if n.Pod == nil {
		return nil
	}
	return n.Pod.Footprint.ImageIDs
}

// Blamed gives the innermost nodes whose failure this one passes on, at most limit of them, or else the node itself.
// The first is the one that its message leads to.
func (n *Node) Blamed(limit int) (blamed []*Node) {
	visited := map[*Node]bool{}
	for unvisited := []*Node{n}; len(unvisited) > 0 && len(blamed) < limit; {
		next := unvisited[0]
		unvisited = unvisited[1:]
		switch {
		case visited[next]:
		case len(next.Culprits) == 0:
			blamed = append(blamed, next)
		default:
			unvisited = slices.Concat(next.Culprits, unvisited)
		}
		visited[next] = true
	}
	return blamed
}

// TotalUsage is that of the node and all that it contains.
func (n *Node) TotalUsage() map[string]int64 {
	total := AddUsage(nil, n.Usage)
	for _, child := range n.Children {
		total = AddUsage(total, child.TotalUsage())
	}
	return total
}

// AddUsage sums resourcesDuration into total, which may be nil.
func AddUsage(total, more map[string]int64) map[string]int64 {
	for resource, amount := range more {
		if total == nil {
			total = map[string]int64{}
		}
		total[resource] += amount
	}
	return total
}
