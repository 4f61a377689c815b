package projections

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/api/dashboard/pages/runtest"
	"github.com/wakeline/wakeline/domain/workflow"
)

// outline has a line for each part, with what it needs.
func outline(parts []*Part, indent string) (lines []string) {
	for _, p := range parts {
		line := strings.TrimRight(indent+p.Label+" "+string(p.Phase), " ")
		for _, need := range p.Needs {
			line += " <" + need.Label
		}
		lines = append(append(lines, line), outline(p.Parts, indent+"  ")...)
	}
	return lines
}

func submit(t *testing.T, spec string) *runtest.Run {
	return runtest.Submit(t, "default", "w", spec, runtest.Start)
}

const stepsWithAHandler = `{entrypoint: main, onExit: work, templates: [` + runtest.Work + `, {name: main, steps: [
  [{name: a, template: work, withItems: [x, z]}, {name: b, template: work, when: "1 == 2"}], [{name: c, template: work}]]}]}`

func TestAGraphHasWhatIsStillToCome(t *testing.T) {
	r := submit(t, stepsWithAHandler)
	assert.Equal(t, []string{
		"main Running", "  a Running", "    a(0:x) Pending", "    a(1:z) Pending", "  b Skipped", "  c <a <b",
	},
		outline(GraphOf(r.Workflow, r.Workflow).Top.Parts, ""))

	planned := GraphOf(r.Workflow, r.Workflow).Top.Parts[0].Parts[2].Key
	r.Finish("c")
	graph := GraphOf(r.Workflow, r.Workflow)
	assert.Equal(t, []string{
		"main Failed", "  a Succeeded", "    a(0:x) Succeeded", "    a(1:z) Succeeded", "  b Skipped",
		"  c Failed <a <b", "on exit Succeeded <main",
	},
		outline(graph.Top.Parts, ""))
	assert.Equal(t, []*Part{graph.Find(planned)}, graph.Causes(3), "a key lasts from before its part starts")
	assert.Same(t, graph.Find(planned), graph.Find(r.Node("w[1].c").ID))
}

func TestAGraphKeepsItsShapeInThePast(t *testing.T) {
	r := submit(t, runtest.Loop(2))
	early := Fold(workflow.New(r.Stream), r.History)
	assert.Equal(t, []string{
		"main Running", "  first Pending", "  each <first", "    each(0:0)", "    each(1:1)", "  last <each",
	},
		outline(GraphOf(r.Finish().Workflow, early.Workflow).Top.Parts, ""))
}

func spansOf(r *runtest.Run, p *Part) (said []string) {
	for _, span := range TimelineOf(r.History, r.Now).Spans(p) {
		said = append(
			said,
			fmt.Sprint(
				span.Activity, " ", span.From.Sub(runtest.Start).Seconds(), "-", span.To.Sub(runtest.Start).Seconds(),
			),
		)
	}
	return said
}

func TestATimelineTellsQueueingRunningAndBackoffApart(t *testing.T) {
	r := submit(
		t, `{entrypoint: work, retryStrategy: {limit: 2, backoff: {duration: 10s}}, templates: [`+runtest.Work+`]}`,
	)
	root := func() *Part { return GraphOf(r.Workflow, r.Workflow).Top.Parts[0] }
	assert.Equal(t, []string{"queued 0-1"}, spansOf(r.After(time.Second), root()))
	r.After(time.Second, runtest.Started(r.Node("w(0)"))).After(
		3*time.Second, runtest.Exited(r.Node("w(0)"), 1),
	).After(4 * time.Second)
	assert.Equal(t, []string{"queued 0-2", "running 2-5", "backoff 5-9"}, spansOf(r, root()))
	r.After(6*time.Second).After(time.Second, runtest.Exited(r.Node("w(1)"), 0))
	assert.Equal(
		t, []string{"queued 0-2", "running 2-5", "backoff 5-15", "running 15-16"}, spansOf(r, root()),
		"a pod that is first seen at its end has run",
	)
}

func TestTheCriticalPathIsWhatTheEndWaitedFor(t *testing.T) {
	r := submit(t, `{entrypoint: main, templates: [`+runtest.Work+`, {name: main, dag: {tasks: [{name: join, template: work, depends: slow && quick},
  {name: slow, template: work}, {name: quick, template: work}, {name: aside, template: work}]}}]}`)
	for _, name := range []string{"quick", "slow", "aside", "join"} {
		r.After(time.Second, runtest.Exited(r.Node("w."+name), 0))
	}
	var path []string
	for p := range TimelineOf(r.History, r.Now).CriticalPath(GraphOf(r.Workflow, r.Workflow).Top) {
		path = append(path, p.Label)
	}
	assert.ElementsMatch(t, []string{"main", "slow", "join"}, path)
}
