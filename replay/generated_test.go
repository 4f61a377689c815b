package replay

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// run makes a history with the rules alone, for sizes and faults that real runs in a test do not reach.
type run struct {
	*workflow.State
	now    time.Time
	writer *Writer
	file   bytes.Buffer
}

func submit(t testing.TB, name, manifest string) *run {
	var parsed spec.Workflow
	require.NoError(t, yaml.Unmarshal([]byte("spec: "+manifest), &parsed))
	submitted, err := workflow.Admit(parsed, spec.Pins{}, "seed")
	require.NoError(t, err)
	r := &run{
		State: workflow.New(events.Stream{UID: "0123456789", Kind: events.KindWorkflow, Namespace: "default", Name: name}),
	}
	r.now, r.writer = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), NewWriter(&r.file, r.Stream)
	r.decide(workflow.Submit{Actor: "user", Event: submitted})
	return r
}

func (r *run) decide(inputs ...workflow.Input) {
	for _, record := range r.Decide(r.now, inputs...) {
		r.writer.Add(projections.WholeEntryOf(record))
	}
}

// finish runs the pods a batch at a time. Those that fails picks exit with 1.
func (r *run) finish(tick time.Duration, fails func(*workflow.Node) bool) *run {
	const batch = 150
	for next := 0; !r.Finished(); {
		var started, ended []workflow.Input
		for ; next < len(r.Nodes) && len(ended) < batch; next++ {
			if n := r.Nodes[next]; n.Pod != nil {
				seen := pod.Observation{Name: n.Pod.Name, UID: "uid", Host: "host", Started: true}
				started, seen.End = append(started, workflow.PodSeen{Observation: seen}), pod.End{
					Phase: events.Succeeded, Exited: true,
				}
				if fails != nil && fails(n) {
					seen.End = pod.End{Phase: events.Failed, Exited: true, ExitCode: 1, Message: "exit code 1"}
				}
				ended = append(ended, workflow.PodSeen{Observation: seen})
			}
		}
		for _, inputs := range [][]workflow.Input{started, ended} {
			r.now = r.now.Add(tick)
			r.decide(inputs...)
		}
	}
	return r
}

func (r *run) text(t testing.TB) string {
	require.NoError(t, r.writer.Close())
	return r.file.String()
}

func fold(t testing.TB, text string) *projections.Run {
	reader, err := NewReader(strings.NewReader(text))
	require.NoError(t, err)
	folded, err := reader.Fold(projections.Moment{})
	require.NoError(t, err)
	return folded
}

func requireSame(t testing.TB, text string) {
	t.Helper()
	verdict, err := check(text)
	require.NoError(t, err)
	require.Zero(t, verdict.Folded)
	if found := verdict.Difference; found != nil {
		none := &projections.Entry{}
		t.Fatalf("event %d: %s\nrecorded %s %s\ndecided %s %s", found.Version, found.Problem,
			cmp.Or(
				found.Recorded, none,
			).Type, cmp.Or(found.Recorded, none).Data, cmp.Or(found.Decided, none).Type, cmp.Or(found.Decided, none).Data)
	}
}

const leaf = `{name: leaf, inputs: {parameters: [{name: i}]}, container: {image: "tool:{{workflow.parameters.tag}}", command: [work]}}`

func wide(count int, tag, settings, callee string) string {
	return fmt.Sprintf(`{entrypoint: main, arguments: {parameters: [{name: tag, value: %q}]}, %s templates: [%s,
  {name: main, dag: {tasks: [{name: each, template: %s, withSequence: {count: %d}, arguments: {parameters: [{name: i, value: "{{item}}"}]}}]}},
  {name: pair, inputs: {parameters: [{name: i}]}, steps: [
    [{name: a, template: leaf, arguments: &n {parameters: [{name: i, value: "{{inputs.parameters.i}}"}]}, hooks: {
        running: {expression: "true", template: leaf, arguments: *n}, exit: {template: leaf, arguments: *n}}},
     {name: b, template: leaf, arguments: *n, when: "{{inputs.parameters.i}} > 5"}],
    [{name: c, template: leaf, arguments: *n}]]}]}`, tag, settings, leaf, callee, count)
}

func TestDecisionsThatWereCutShortPass(t *testing.T) {
	firstAttempts := func(n *workflow.Node) bool { return n.IsAttempt() && n.Position == 0 }
	for _, settings := range []string{"", "parallelism: 300,", "retryStrategy: {limit: 1},", "podDisruptionBudget: {minAvailable: 50%},", "activeDeadlineSeconds: 3,"} {
		for _, callee := range []string{"leaf", "pair"} {
			// With no tick, every decision has the same time.
			for _, tick := range []time.Duration{0, time.Second} {
				t.Run(fmt.Sprint(settings, callee, tick), func(t *testing.T) {
					text := submit(t, "wide", wide(330, "1", settings, callee)).finish(tick, firstAttempts).text(t)
					require.Contains(t, text, `"room":`)
					requireSame(t, text)
				})
			}
		}
	}
}

func TestADifferenceInsideALargeDecisionIsFound(t *testing.T) {
	text := submit(t, "wide", wide(600, "1", "", "leaf")).finish(time.Second, nil).text(t)
	verdict, err := check(strings.Replace(text, `"value":"400"`, `"value":"x"`, 1))
	require.NoError(t, err)
	require.NotNil(t, verdict.Difference)
	assert.Equal(t, []projections.Change{{Path: "inputs[i].value", A: new("x"), B: new("400")}}, verdict.Difference.Changes)
}

// eventful is a run with a loop, a skipped step and a failure that is tried again.
func eventful(t *testing.T) string {
	const manifest = `{entrypoint: main, arguments: {parameters: [{name: tag, value: "1"}]}, templates: [` + leaf + `,
  {name: flaky, retryStrategy: {limit: 1, backoff: {duration: 1s}}, container: {image: a, command: [work]}},
  {name: main, steps: [[{name: skipped, template: flaky, when: "false"}, {name: fails, template: flaky},
    {name: each, template: leaf, withItems: [a, b], arguments: {parameters: [{name: i, value: "of {{item}}"}]}}]]}]}`
	return submit(t, "eventful", manifest).finish(time.Second, func(n *workflow.Node) bool { return n.IsAttempt() }).text(t)
}

func TestAnAlteredDecisionIsShownWhereItIs(t *testing.T) {
	text := eventful(t)
	for _, altered := range []struct{ eventType, was, is, path string }{
		{"RetryScheduled", `"backoff":"1s"`, `"backoff":"2s"`, "backoff"},
		{"LoopExpanded", `"b"`, `"c"`, "items[1]"},
		{"WorkflowStarted", `"value":"1"`, `"value":"2"`, "parameters[tag].value"},
		{"NodeStarted", `"value":"of a"`, `"value":"bye"`, "inputs[i].value"},
		{"NodeFailed", `"exitCode":1`, `"exitCode":2`, "exitCode"},
	} {
		var at int
		found := differenceAfter(t, text, func(entries []projections.Entry) []projections.Entry {
			at = indexOf(t, entries, altered.eventType, altered.was)
			entries[at].Data = bytes.Replace(entries[at].Data, []byte(altered.was), []byte(altered.is), 1)
			return entries
		})
		assert.Equal(t, at+1, found.Version, altered.path)
		require.Len(t, found.Changes, 1, altered.path)
		assert.Equal(t, altered.path, found.Changes[0].Path)
	}
}

func TestAnotherPhaseOrNodeIsShown(t *testing.T) {
	text := eventful(t)
	phase := differenceAfter(t, text, func(entries []projections.Entry) []projections.Entry {
		entries[indexOf(t, entries, "WorkflowFailed", "")].Type = "WorkflowSucceeded"
		return entries
	})
	assert.Equal(t, []string{"WorkflowSucceeded", "WorkflowFailed"}, []string{phase.Recorded.Type, phase.Decided.Type})

	missing := differenceAfter(t, text, func(entries []projections.Entry) []projections.Entry {
		at := indexOf(t, entries, "NodeSkipped", "")
		return slices.Delete(entries, at, at+1)
	})
	assert.Equal(t, "NodeSkipped", missing.Decided.Type)

	extra := differenceAfter(t, text, func(entries []projections.Entry) []projections.Entry {
		at := indexOf(t, entries, "NodeSkipped", "")
		twin := entries[at]
		twin.Data = bytes.Replace(twin.Data, []byte("[0].skipped"), []byte("[0].twin"), 1)
		return slices.Insert(entries, at+1, twin)
	})
	assert.Contains(t, string(extra.Recorded.Data), "[0].twin")

	unknown := differenceAfter(t, text, func(entries []projections.Entry) []projections.Entry {
		entries[1].Input = []byte(`{"move":"fly"}`)
		return entries
	})
	assert.Equal(t, `its input cannot be read: this release has no move "fly"`, unknown.Problem)
}

func TestHaltsAndRefusalsPass(t *testing.T) {
	later := func(r *run, inputs ...workflow.Input) *run {
		r.now = r.now.Add(time.Second)
		r.decide(inputs...)
		return r
	}
	removed := workflow.EffectDone{
		Effect: workflow.Effect{Kind: workflow.EffectRemoveObjects}, Fact: events.ObjectsRemoved{},
	}
	for _, end := range []workflow.Input{workflow.Delete{Actor: "user"}, workflow.Shutdown{
		Actor: "user", Strategy: spec.ShutdownTerminate,
	}} {
		r := submit(t, "halted", wide(2, "1", "", "leaf"))
		for _, input := range []workflow.Input{workflow.Halt{
			Reason: "a fault",
		}, workflow.Resume{}, workflow.Halt{Reason: "again"}, end, removed} {
			later(r, input)
		}
		text := r.text(t)
		require.Contains(t, text, "ObjectsRemoved")
		requireSame(t, text)
	}

	r := submit(t, "refused", wide(1, "bad", `podSpecPatch: "hostname: {{workflow.parameters.tag}}",`, "leaf"))
	create := workflow.Effect{Kind: workflow.EffectCreatePod, Target: r.Nodes[2].Pod.Name}
	text := later(r, workflow.EffectFailed{
		Effect: create, Error: `Invalid value: "bad"`, Permanent: true, Final: true,
	}).text(t)
	require.Contains(t, text, " gave ")
	requireSame(t, text)
}

func TestDiffSumsUpALargeLoop(t *testing.T) {
	good := fold(t, submit(t, "monday", wide(200, "1", "", "leaf")).finish(time.Second, nil).text(t))
	bad := fold(t, submit(t, "tuesday", wide(210, "2", "", "leaf")).finish(time.Second, func(n *workflow.Node) bool {
		return n.Position == 199
	}).text(t))
	diff := projections.DiffRuns(good, bad)
	assert.Equal(t, []projections.Change{{Path: "tag", A: new("1"), B: new("2")}}, diff.Arguments)
	assert.Equal(t, []projections.Change{{
		Path: "templates[main].dag.tasks[each].withSequence.count", A: new("200"), B: new("210"),
	}}, diff.Spec)
	assert.Equal(t, []projections.Change{{Path: "leaf.main", A: new("tool:1"), B: new("tool:2")}}, diff.Images)
	assert.Equal(t, []projections.LoopDiff{{
		Path: "each", Differing: 11, Listed: 5,
		A: map[events.Phase]int{events.Succeeded: 200}, B: map[events.Phase]int{events.Succeeded: 209, events.Failed: 1},
	}}, diff.Loops)
	require.Len(t, diff.Nodes, 6)
	assert.Equal(
		t, []string{".", "each(199)", "each(200)"},
		[]string{diff.Nodes[0].Path, diff.Nodes[1].Path, diff.Nodes[2].Path},
	)
	assert.Contains(t, diff.Nodes[1].Changes, projections.Change{Path: "exitCode", A: new("0"), B: new("1")})
	assert.Nil(t, diff.Nodes[2].A)
	assert.Equal(t, []int{199, 6}, []int{diff.Same, diff.Omitted})
}

func TestDiffMatchesStepsWhereverTheyAre(t *testing.T) {
	manifest := func(first, items, retry string) string {
		return fmt.Sprintf(`{entrypoint: main, templates: [{name: work, %s container: {image: a, command: [work]}},
  {name: main, steps: [%s [{name: each, template: work, withItems: %s}], [{name: last, template: work}]]}]}`, retry, first, items)
	}
	a := fold(t, submit(t, "a", manifest("", "[p, q]", "")).finish(time.Second, nil).text(t))
	b := fold(t, submit(t, "b", manifest("[{name: added, template: work}],", "[o, p, q]", "retryStrategy: {limit: 1},")).
		finish(time.Second, func(n *workflow.Node) bool { return n.Name == "b[2].last(0)" }).text(t))
	var paths []string
	diff := projections.DiffRuns(a, b)
	for _, node := range diff.Nodes {
		paths = append(paths, node.Path)
	}
	assert.Equal(t, []string{"each(o)", "last", "added"}, paths)
	assert.Equal(t, []projections.Change{{Path: "attempts", A: new("1"), B: new("2")}}, diff.Nodes[1].Changes)

	slow := fold(t, submit(t, "c", manifest("", "[p, q]", "")).finish(time.Minute, nil).text(t))
	assert.Len(t, projections.DiffRuns(a, slow).Nodes, 3)
}

func TestRunsOfOneManifestDoNotDiffer(t *testing.T) {
	monday := submit(t, "monday", wide(8, "1", "", "pair")).finish(time.Second, nil)
	tuesday := submit(t, "tuesday", wide(8, "1", "", "pair")).finish(time.Second+time.Millisecond, nil)
	diff := projections.DiffRuns(fold(t, monday.text(t)), fold(t, tuesday.text(t)))
	assert.Equal(t, projections.Diff{A: diff.A, B: diff.B, Same: diff.Same}, diff)
	assert.Positive(t, diff.Same)
}

func BenchmarkTenThousandPods(b *testing.B) {
	text := submit(b, "wide", wide(10_000, "1", "", "leaf")).finish(time.Second, nil).text(b)
	folded := fold(b, text)
	for name, work := range map[string]func(){
		"fold": func() { fold(b, text) }, "check": func() { requireSame(b, text) }, "diff": func() { projections.DiffRuns(folded, folded) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}
