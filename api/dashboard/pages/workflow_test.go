package pages

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/api/dashboard/pages/runtest"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/replay"
)

func frameAt(query string) Frame {
	values, _ := url.ParseQuery(query)
	return Frame{
		Address: Address{Path: "/page", Query: values}, Now: runtest.Start.Add(time.Hour), User: "user",
		MayIn: func(_, _ string, _ events.Kind) bool { return true }, MayReadLogs: func() bool { return true },
	}
}

func viewOf(r *runtest.Run, query string) WorkflowView {
	return Workflow(frameAt(query), Run{State: r.State, History: r.History}, nil).Body.(WorkflowView)
}

func submit(t testing.TB, workflowSpec string) *runtest.Run {
	return runtest.Submit(t, "default", "w", workflowSpec, runtest.Start)
}

func render(t testing.TB, page Page) string {
	var document strings.Builder
	require.NoError(t, page.Render(&document))
	return document.String()
}

// tabs are those that every workflow has.
var tabs = []string{"Graph", "Timeline", "Logs", "Events", "Compare", "Manifest"}

var misdrawn = regexp.MustCompile(`ZgotmplZ|NaN| (x|y|width|height)="-`)

func TestRealRunsCanBeShownAtEveryEventAndNode(t *testing.T) {
	paths, _ := filepath.Glob("../../../replay/testdata/*/*" + replay.Extension)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		source, err := replay.ReadFile(path, func(reader *replay.Reader) (run Run, err error) {
			err = reader.Each(func(entry projections.Entry) bool { run.History = append(run.History, entry.Record()); return true })
			run.State = projections.Fold(workflow.New(reader.Stream), run.History)
			return run, err
		})
		require.NoError(t, err)
		for _, tab := range tabs {
			assert.Contains(
				t, render(t, Workflow(frameAt("tab="+strings.ToLower(tab)), source, nil)), `aria-current="page">`+tab, path,
			)
		}
		for at, record := range source.History {
			node := ""
			if nodes := source.State.Nodes; len(nodes) > 0 {
				node = nodes[at%len(nodes)].ID
			}
			query := fmt.Sprintf("at=%d&node=%s&root=%[2]s&tab=%s", at+1, node, []string{"graph", "timeline"}[at%2])
			document := render(t, Workflow(frameAt(query), source, nil))
			assert.Contains(t, document, events.Name(record.Event), "%s?%s", path, query)
			assert.Empty(t, misdrawn.FindString(document), "%s?%s", path, query)
		}
	}
}

func TestAPageOfTenThousandNodesIsSmallAndShowsTheOneThatFailed(t *testing.T) {
	r := submit(t, runtest.Loop(10_000)).Finish("each(7777:7777)")
	for _, query := range []string{"", "tab=timeline", "node=w.each", "root=w.each", "root=w.each&tab=timeline", "tab=logs", "tab=events"} {
		document := render(t, Workflow(frameAt(query), Run{State: r.State, History: r.History}, nil))
		assert.Less(t, len(document), 250_000, query)
		assert.Contains(t, document, "each(7777:7777)", query)
	}
	assert.Equal(t, "1 of 10,000 failed", viewOf(r, "").Graph.Boxes[1].Detail)
	assert.Equal(t, "each(7777:7777)", viewOf(r, "node=w.each").Panel.Parts[0].Label)
}

func TestThePastOfARetriedWorkflowHasItsOwnPodsAndLogs(t *testing.T) {
	r := submit(t, runtest.Loop(1)).Finish("last")
	failedAt, firstPod := strconv.Itoa(r.Version), r.Node("w.last").Pod.Name
	r.After(time.Second, workflow.Retry{Actor: "user"}).Finish()

	then, now := viewOf(r, "node=w.last&at="+failedAt).Panel, viewOf(r, "node=w.last").Panel
	assert.Equal(t, []string{"Failed", "Succeeded"}, []string{then.Text, now.Text})
	assert.Regexp(t, "earlier=true.*podName="+firstPod+"&", then.Log.Route)
	assert.Regexp(t, "earlier=false.*podName="+r.Node("w.last").Pod.Name+"&", now.Log.Route)
	assert.Equal(t, "/page?at="+failedAt, viewOf(r, "").Summary.EarlierRuns[0].Href)
}

func TestOnlyWhatCanBeDoneIsOffered(t *testing.T) {
	running := func() *runtest.Run { return submit(t, runtest.Loop(1)) }
	stopping := running()
	stopping.After(0, runtest.Started(stopping.Node("w.first"))).After(
		0, workflow.Shutdown{Actor: "user", Strategy: spec.ShutdownStop},
	)
	for name, c := range map[string]struct {
		run             *runtest.Run
		verbs, expected string
	}{
		"running": {running(), "update patch create", "suspend resubmit stop terminate edit"},
		"suspended": {
			running().After(0, workflow.Suspend{Actor: "user"}), "update patch create",
			"resume resubmit stop terminate edit",
		},
		"stopping": {stopping, "update patch create", "resubmit terminate edit"},
		"halted": {
			running().After(0, workflow.Halt{Reason: "a fault"}), "update patch create", "resubmit terminate edit",
		},
		"failed": {running().Finish("first"), "update patch create", "retry resubmit edit"},
		"deleted": {
			running().Finish("first").After(0, workflow.Delete{Actor: "user"}), "update patch create", "resubmit edit",
		},
		"to a submitter": {running(), "create", "resubmit edit"},
		"to a viewer":    {running().Finish("first"), "", ""},
	} {
		frame := frameAt("")
		frame.MayIn = func(_, verb string, _ events.Kind) bool { return strings.Contains(c.verbs, verb) }
		var offered []string
		for _, action := range actionsOf(frame, outlook{c.run.State}) {
			offered = append(offered, action.ID)
		}
		assert.Equal(t, c.expected, strings.Join(offered, " "), name)
	}
}

func TestEventsAreNarrowedToANodeAndWhatIsInsideIt(t *testing.T) {
	r := submit(t, `{entrypoint: main, templates: [`+runtest.Work+`, {name: main, dag: {tasks: [
  {name: a, template: work, withItems: [x]}, {name: ab, template: work}]}}]}`).Finish()
	nodes := map[string]bool{}
	for _, event := range viewOf(r, "tab=events&node=w.a").Events.Rows {
		nodes[event.Node] = true
	}
	assert.Equal(t, map[string]bool{"a": true, "a(0:x)": true}, nodes)
}

func BenchmarkAPageOfTenThousandNodes(b *testing.B) {
	r := submit(b, runtest.Loop(10_000)).Finish()
	for b.Loop() {
		render(b, Workflow(frameAt("at=30000&node=w.each"), Run{State: r.State, History: r.History}, nil))
	}
}

func TestAnImportedRunHasItsGraphAndNoRetry(t *testing.T) {
	var argo workflow.ArgoRun
	require.NoError(t, yaml.Unmarshal([]byte(`{metadata: {name: w, creationTimestamp: "2030-01-01T00:00:00Z"}, spec: {}, status: {phase: Failed, nodes: {
  w: {name: w, type: Steps, phase: Failed, children: [g0]},
  g0: {name: "w[0]", type: StepGroup, phase: Succeeded, boundaryID: w, children: [fetch]},
  fetch: {name: "w[0].fetch", displayName: fetch, type: Pod, phase: Succeeded, boundaryID: w, children: [g1]},
  g1: {name: "w[1]", type: StepGroup, phase: Failed, boundaryID: w, children: [dag]},
  dag: {name: "w[1].build", displayName: build, type: DAG, phase: Failed, boundaryID: w, children: [each]},
  each: {name: "w[1].build.each", displayName: each, type: TaskGroup, phase: Succeeded, boundaryID: dag, children: [item]},
  item: {name: "w[1].build.each(0:a)", displayName: "each(0:a)", type: Pod, phase: Succeeded, boundaryID: dag, children: [pack]},
  pack: {name: "w[1].build.pack", displayName: pack, type: Pod, phase: Failed, message: no room, boundaryID: dag}}}}`), &argo))
	imported, err := argo.Imported(argo.Header)
	require.NoError(t, err)
	r := &runtest.Run{
		State: workflow.New(events.Stream{Kind: events.KindWorkflow, Namespace: "default", Name: "w"}),
		Now:   runtest.Start,
	}
	r.After(0, workflow.Import{Actor: "user", Event: imported})

	graph := projections.GraphOf(r.Workflow, r.Workflow)
	assert.Equal(t, []*projections.Part{graph.Find("fetch")}, graph.Find("dag").Needs)
	assert.Equal(t, []*projections.Part{graph.Find("each")}, graph.Find("pack").Needs)
	assert.Equal(t, []*projections.Part{graph.Find("item")}, graph.Find("each").Parts)
	assert.Equal(t, []*projections.Part{graph.Find("pack")}, graph.Causes(5))
	for _, tab := range tabs {
		for _, n := range r.Nodes {
			document := render(
				t,
				Workflow(frameAt("tab="+strings.ToLower(tab)+"&node="+n.ID), Run{State: r.State, History: r.History}, nil),
			)
			assert.Contains(t, document, "no room")
			assert.NotContains(t, document, "/retry")
			assert.Empty(t, misdrawn.FindString(document))
		}
	}
}
