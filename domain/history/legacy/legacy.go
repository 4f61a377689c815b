// Package legacy supplies what the events of format level 1 do not record: plans, items' places, hooks, the names of
// volume claims and of collected artifacts, and causes.
//
// It is frozen. It reads a manifest as the release that wrote those events did, with its own few types, and must not
// follow the rules when they change. Like the fold, it cannot fail: what it cannot work out it leaves as it is.
package legacy

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/events"
)

// Completer completes one workflow's events. It must be given them in order, from the first.
type Completer struct {
	stream     events.Stream
	library    library
	parameters []events.Parameter

	byName, byID map[string]*node
	// exitHandler is the root's latest.
	exitHandler *node
	// collectable are the outputs that artifactGC may delete, in the order of their recording.
	collectable []events.OutputRef
	windDown    windDown
}

// node is the little that later events need of an earlier one.
type node struct {
	name     string
	nodeType events.NodeType
	// boundary is the node itself if it has steps or tasks. step is what it runs.
	boundary *node
	template *template
	origin   events.Origin
	steps    map[string]*step
	step     *step

	pod      string
	held     bool
	uploaded *events.Outputs
	// failedChild is the last to fail of those directly inside, and culprit the one that it passes on.
	failedChild, culprit *node
	parent               *node
	cause                events.Cause
	message              string
}

// New starts before a stream's first event.
func New(stream events.Stream) *Completer {
	return &Completer{
		stream: stream, library: newLibrary(), windDown: newWindDown(),
		byName: map[string]*node{}, byID: map[string]*node{},
	}
}

// Complete gives an event with the fields that it lacks. Those that it has stay, so a run that a later release has
// taken over passes through too.
func (c *Completer) Complete(event events.Event) events.Event {
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		e.Outline = c.library.submit(e)
		return e
	case events.WorkflowStarted:
		c.parameters = e.Parameters
		return c.withVolumes(e)
	case events.NodeStarted:
		return c.start(e)
	case events.NodeSkipped:
		c.add(&e.Placement, events.NodeTypeSkipped)
		return e
	case events.NodeOmitted:
		c.add(&e.Placement, events.NodeTypeSkipped)
		return e
	case events.NodeRejected:
		n := c.add(&e.Placement, events.NodeTypeSkipped)
		e.Hooked = e.Hooked || c.hasHooks(n)
		n.fail(events.CauseInvalid, e.Message, nil)
		return e
	case events.NodeSucceeded:
		c.noteOutputs(e.NodeEnd)
	case events.NodeFailed:
		e.NodeEnd = c.failNode(e.NodeEnd)
		return e
	case events.NodeErrored:
		e.NodeEnd = c.failNode(e.NodeEnd)
		return e
	case events.WorkflowFailed:
		e.WorkflowEnd = c.failWorkflow(e.WorkflowEnd)
		return e
	case events.WorkflowErrored:
		e.WorkflowEnd = c.failWorkflow(e.WorkflowEnd)
		return e
	case events.ArtifactGCStarted:
		return c.withNames(e)
	default:
		c.note(event)
	}
	return event
}

// note keeps what later events are completed from.
func (c *Completer) note(event events.Event) {
	switch e := event.(type) {
	case events.TemplateRead:
		if e.Pinned != nil {
			c.library.pin(*e.Pinned)
		}
	case events.NodeAdmitted:
		c.node(e.Node).held = false
	case events.PodReplaced:
		c.node(e.Node).pod = e.Pod
	case events.PodLost:
		c.node(e.Node).cause = events.CausePodLost
	case events.OutputsReceived:
		c.node(e.Node).uploaded = &e.Outputs
	case events.ShutdownRequested:
		c.windDown[e.Message] = events.CauseShutdown
	case events.DeadlineExceeded:
		c.windDown[e.Message] = events.CauseDeadline
	case events.WorkflowAborted:
		c.windDown[e.Message] = events.CauseAborted
	}
}

// node gives a stand-in for one that is not known.
func (c *Completer) node(name string) *node {
	if n := c.byName[name]; n != nil {
		return n
	}
	return &node{name: name}
}

func (c *Completer) withVolumes(e events.WorkflowStarted) events.WorkflowStarted {
	if len(e.Volumes) > 0 {
		return e
	}
	for _, name := range e.Claims {
		e.Volumes = append(e.Volumes, events.Volume{Name: name, Claim: c.stream.Name + "-" + name})
	}
	return e
}

var itemNumber = regexp.MustCompile(`^\((\d+):`)

// add notes a new node, and gives an item its place, which is in its name.
func (c *Completer) add(place *events.Placement, nodeType events.NodeType) *node {
	parent := c.node(place.Parent)
	n := &node{name: place.Node, nodeType: nodeType, boundary: parent.boundary, origin: place.Origin}
	c.byName[place.Node], c.byID[place.ID] = n, n
	switch {
	case place.Hook == events.ExitHook && place.Parent == c.stream.Name:
		c.exitHandler = n
	case place.Hook == "":
		n.parent = parent
	}
	if place.Step == "" || n.boundary == nil {
		return n
	}
	n.step = n.boundary.steps[place.Step]
	rest := strings.TrimPrefix(place.Node, place.Parent)
	if parent.nodeType != events.NodeTaskGroup {
		rest = strings.TrimPrefix(rest, "."+place.Step)
	}
	if number := itemNumber.FindStringSubmatch(rest); number != nil && place.Item == nil {
		item, _ := strconv.Atoi(number[1])
		place.Item = &item
	}
	return n
}

func (c *Completer) start(e events.NodeStarted) events.NodeStarted {
	n := c.add(&e.Placement, e.Type)
	e.Hooked = e.Hooked || c.hasHooks(n)
	n.pod, n.held, n.template = e.Pod, e.Held, c.templateOf(n, e.Template)
	if !slices.Contains(plannedTypes, e.Type) {
		return e
	}
	shape := c.library.shapeOf(n.template, c.variables(e.Inputs))
	if e.Type != events.NodePod {
		n.boundary, n.steps = n, shape.steps
	}
	if e.Plan == nil && e.PlanAt == 0 {
		e.Plan, e.Anchored = shape.plan, e.Anchored || shape.anchored
	}
	return e
}

var plannedTypes = []events.NodeType{events.NodeSteps, events.NodeDAG, events.NodePod}

func (c *Completer) templateOf(n *node, name string) *template {
	switch {
	case n.parent != nil && n.parent.nodeType == events.NodeRetry:
		return n.parent.template
	case n.step != nil && n.step.Inline != nil:
		return n.step.Inline
	}
	return c.library.templates[n.origin][name]
}

// variables gives the value of a plain tag.
func (c *Completer) variables(inputs []events.Parameter) func(name string) (string, bool) {
	return func(name string) (string, bool) {
		own := map[string]string{
			"workflow.name": c.stream.Name, "workflow.namespace": c.stream.Namespace, "workflow.uid": c.stream.UID,
		}
		for _, parameter := range c.parameters {
			own["workflow.parameters."+parameter.Name] = parameter.Value
		}
		for _, input := range inputs {
			own["inputs.parameters."+input.Name] = input.Value
		}
		value, has := own[name]
		return value, has
	}
}

// hasHooks gives a DAG's loop its task's hooks, and each item the exit hook again. A hook that reads the item can
// only be the items'.
func (c *Completer) hasHooks(n *node) bool {
	switch {
	case n.name == c.stream.Name:
		return c.library.own.any(func(string, hook) bool { return true })
	case n.step == nil:
		return false
	case n.nodeType == events.NodeTaskGroup:
		return n.step.any(func(_ string, h hook) bool { return !h.readsItem })
	case n.parent != nil && n.parent.nodeType == events.NodeTaskGroup:
		return n.step.any(func(name string, h hook) bool { return name == events.ExitHook || h.readsItem })
	}
	return n.step.any(func(string, hook) bool { return true })
}

// noteOutputs counts the outputs of pods. A node that its cache has answered had no pod.
func (c *Completer) noteOutputs(end events.NodeEnd) {
	n, outputs := c.node(end.Node), end.Outputs
	if n.uploaded != nil {
		outputs = *n.uploaded
	}
	for _, artifact := range outputs.Artifacts {
		if n.pod != "" && !n.held && artifact.GC != "" {
			c.collectable = append(c.collectable, events.OutputRef{Pod: n.pod, Name: artifact.Name})
		}
	}
}

func (c *Completer) withNames(e events.ArtifactGCStarted) events.ArtifactGCStarted {
	if len(e.Collects) > 0 {
		return e
	}
	for _, place := range e.Artifacts {
		if place >= 0 && place < len(c.collectable) {
			e.Collects = append(e.Collects, c.collectable[place])
		}
	}
	return e
}
