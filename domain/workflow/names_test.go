package workflow_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

func TestATaskNamedOnExitIsRetriedBesideTheExitHandler(t *testing.T) {
	d := newDriver(t, `{entrypoint: main, onExit: work, templates: [
  {name: main, dag: {tasks: [{name: onExit, template: work}]}}, {name: work, container: {image: a, command: [a]}}]}`)
	d.execute([]string{"submit"})
	assert.Equal(t, []string{"onExit", "w.onExit"}, d.finishPods(func(n *workflow.Node) bool { return n.Owner == nil }))
	assert.Nil(t, d.state.Node("w.onExit").Owner)
	assert.NotNil(t, d.state.Node("w.onExit~2").Owner)

	d.execute([]string{"retry"})
	assert.Equal(t, []string{"onExit", "w.onExit"}, d.finishPods(hasBadInput))
	assert.Equal(t, events.Succeeded, d.state.Phase)
}

// namer writes a workflow out of words that Argo's node names are made of.
type namer struct {
	*rand.Rand
	templates []string
}

func (g *namer) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *namer) names() []string {
	names := []string{"onExit", "hooks", "x"}
	g.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:1+g.IntN(2)]
}

func (g *namer) handlers() string {
	return g.pick(
		"", "onExit: leaf, ",
		"hooks: {x: {template: leaf, expression: 'true'}, onExit: {template: leaf, expression: 'true'}}, ",
	)
}

func (g *namer) template(depth int) string {
	var calls []string
	for _, name := range g.names() {
		callee := g.pick("leaf", "set")
		if depth > 0 && g.IntN(3) > 0 {
			callee = g.template(depth - 1)
		}
		loop := g.pick("", "", "", `withParam: "{{workflow.parameters.list}}", `)
		calls = append(calls, fmt.Sprintf("{%s%sname: %s, template: %s}", g.handlers(), loop, name, callee))
	}
	name := fmt.Sprint("t", len(g.templates))
	body := fmt.Sprintf(g.pick("dag: {tasks: [%s]}", "dag: {tasks: [%s]}", "steps: [[%s]]"), strings.Join(calls, ", "))
	g.templates = append(
		g.templates, fmt.Sprintf("{%sname: %s, %s}", g.pick("", "", "retryStrategy: {limit: 0}, "), name, body),
	)
	return name
}

// list has items whose labels are equal, or look like parts of other names.
func (g *namer) list() string {
	items := []string{`0`, `"0"`, `"(0)"`, `"0).onExit"`, `"0.hooks.x"`, `"[0].x"`, `"0~2"`}
	return "[" + g.pick(items[:3]...) + "," + g.pick(items...) + "]"
}

func (g *namer) manifest() string {
	entrypoint := g.template(2)
	return fmt.Sprintf(`{%sentrypoint: %s, arguments: {parameters: [{name: list, value: '%s'}]}, templates: [%s,
  {name: leaf, container: {image: a, command: [a]}},
  {name: set, containerSet: {containers: [{name: hooks, image: a, command: [a]}, {name: main, image: a, command: [a]}]}}]}`,
		g.handlers(), entrypoint, g.list(), strings.Join(g.templates, ", "))
}

func TestNodeNamesAreUnique(t *testing.T) {
	collisions := 0
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := &namer{Rand: rand.New(rand.NewPCG(seed, 0))}
			d := newDriver(t, g.manifest())
			d.execute([]string{"submit"})
			d.finishPods(func(*workflow.Node) bool { return g.IntN(3) == 0 })
			collisions += checkNames(t, d.state)
			if d.state.Phase != events.Succeeded {
				d.command(workflow.Retry{Parameters: map[string]string{"list": g.list()}})
				d.finishPods(func(*workflow.Node) bool { return false })
				checkNames(t, d.state)
			}
			require.Equal(t, events.Succeeded, d.state.Phase, d.said.String())
			d.requireReplays()
		})
	}
	assert.Greater(t, collisions, 20)
}

// checkNames counts the nodes that could not have Argo's name.
func checkNames(t *testing.T, state *workflow.State) (collisions int) {
	ids, pods := map[string]bool{}, map[string]bool{}
	for _, n := range state.Nodes {
		require.Same(t, n, state.Node(n.Name), "two nodes are named %s", n.Name)
		require.False(t, ids[n.ID], "two nodes have the ID of %s", n.Name)
		ids[n.ID] = true
		if n.Pod != nil {
			require.False(t, pods[n.Pod.Name], "two nodes have the pod of %s", n.Name)
			pods[n.Pod.Name] = true
		}
		argos, hasOrdinal := strings.CutSuffix(n.Name, "~2")
		if hasOrdinal && len(state.EarlierRuns) == 0 {
			require.NotNil(t, state.Node(argos), "%s collides with nothing", n.Name)
			collisions++
		}
	}
	return collisions
}
