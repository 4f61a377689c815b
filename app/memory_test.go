package app_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const mib = 1 << 20

// wide is a workflow of a few waiting steps, each of which holds a text of that many bytes.
func wide(steps, bytes int) string {
	return fmt.Sprintf(`{spec: {entrypoint: m, templates: [{name: gate, inputs: {parameters: [{name: in}]}, suspend: {}},
		{name: m, steps: [[{name: s, template: gate, withSequence: {count: %d},
		arguments: {parameters: [{name: in, value: "{{=sprig.repeat(%d, 'x')}}"}]}}]]}]}}`, steps, bytes)
}

// withReads is an installation whose readers share that many bytes.
func withReads(t *testing.T, bytes int) (*apptest.World, *memory.Budget) {
	budget := memory.NewBudget(memory.DefaultBudget)
	budget.Reads = memory.NewPool("reads", bytes)
	return apptest.New(t, apptest.Options{Memory: budget}), budget
}

func named(name string) app.Ref { return app.Ref{Namespace: "ns", Name: name} }

func start(w *apptest.World, name, manifest string) app.Ref {
	ref := w.Apply(events.KindWorkflow, named(name), manifest)
	w.Start(w.Store.Listing(ref.UID))
	return ref
}

// get gives an answer that is on its way until sent is called.
func get(t *testing.T, w *apptest.World, name, fields string) (_ json.RawMessage, sent func(), _ error) {
	ctx, cancel := context.WithCancel(t.Context())
	request := app.GetRequest{Kind: events.KindWorkflow, Ref: named(name), Fields: app.ParseFields(fields)}
	answer, err := w.Objects.Get(ctx, apptest.Admin(), request)
	return answer, cancel, err
}

func TestManyGetsOfOneWorkflowShareOneFoldAndOneAnswer(t *testing.T) {
	w, budget := withReads(t, 64*mib)
	start(w, "large", wide(3, mib))
	answers := make([]json.RawMessage, 32)
	var all sync.WaitGroup
	for i := range answers {
		all.Go(func() {
			var err error
			answers[i], _, err = get(t, w, "large", "")
			assert.NoError(t, err)
		})
	}
	all.Wait()
	for _, answer := range answers {
		assert.Same(t, &answers[0][0], &answer[0])
	}
	assert.InDelta(t, 6*mib, budget.Reads.Usage().Used, mib/2)
}

func TestLargeReadsWaitTheirTurnAndSmallOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, budget := withReads(t, 2*mib)
		for _, name := range []string{"first", "second"} {
			start(w, name, wide(3, mib))
		}
		start(w, "small", wide(3, 10))
		_, sent, err := get(t, w, "first", "")
		require.NoError(t, err)

		var all sync.WaitGroup
		for _, read := range largeReads(w, named("second")) {
			all.Go(func() {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				assert.NoError(t, read(ctx))
			})
		}
		synctest.Wait()
		assert.Less(t, budget.Reads.Usage().Used, 7*mib, "they hold nothing while they wait")
		assert.Equal(t, 5, budget.Reads.Usage().Waiting, "those that use the fold wait as one")
		for name, fields := range map[string]string{"small": "", "second": "status.phase"} {
			_, smallSent, err := get(t, w, name, fields)
			require.NoError(t, err)
			smallSent()
		}

		sent()
		all.Wait()
		synctest.Wait()
		assert.Less(t, budget.Reads.Usage().Used, memory.Small)
	})
}

func largeReads(w *apptest.World, ref app.Ref) []func(context.Context) error {
	const kind = events.KindWorkflow
	admin := apptest.Admin()
	return []func(context.Context) error{
		func(ctx context.Context) error {
			return failureOf(w.Objects.Get(ctx, admin, app.GetRequest{Kind: kind, Ref: ref}))
		},
		func(ctx context.Context) error {
			return failureOf(w.Objects.Explain(ctx, admin, app.ExplainRequest{Kind: kind, Ref: ref}))
		},
		func(ctx context.Context) error {
			return w.Overviews.Run(ctx, admin, app.RunRequest{Ref: ref, Show: func(app.Run) error { return nil }})
		},
		func(ctx context.Context) error {
			return failureOf(w.Objects.Get(ctx, admin, app.GetRequest{Kind: kind, Ref: ref, At: projections.Moment{Version: 7}}))
		},
		func(ctx context.Context) error {
			return failureOf(w.Histories.Read(ctx, admin, app.HistoryRequest{Kind: kind, Ref: ref}))
		},
		func(ctx context.Context) error {
			return w.Histories.Export(ctx, admin, app.ExportRequest{Ref: ref, Open: func() io.Writer { return io.Discard }})
		},
		func(ctx context.Context) error {
			return failureOf(w.Histories.Diff(ctx, admin, app.DiffRequest{Own: ref, Other: ref}))
		},
	}
}

func failureOf[T any](_ T, err error) error { return err }

func TestAReadThatWaitsTooLongIsToldToAskAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := withReads(t, mib)
		start(w, "first", wide(3, mib))
		start(w, "second", wide(3, mib))
		_, sent, err := get(t, w, "first", "")
		require.NoError(t, err)
		defer sent()
		_, _, err = get(t, w, "second", "")
		assert.True(t, app.HasCode(err, app.CodeExhausted), err)
	})
}

func TestAPageOfAHistoryEndsEarlyIfItsEventsAreLarge(t *testing.T) {
	w, _ := withReads(t, 64*mib)
	ref := start(w, "large", wide(12, mib))
	for range 2 {
		_, err := w.Workflows.Unsuspend(t.Context(), apptest.Admin(), ref) // Each command gives it a turn.
		require.NoError(t, err)
	}
	request, pages := app.HistoryRequest{Kind: events.KindWorkflow, Ref: ref}, 0
	for more := true; more; pages++ {
		page, err := w.Histories.Read(t.Context(), apptest.Admin(), request)
		require.NoError(t, err)
		encoded, _ := json.Marshal(page)
		assert.Less(t, len(encoded), controller.PageBytes+2*mib)
		request.After, more = request.After+len(page.Events), page.More
	}
	assert.GreaterOrEqual(t, pages, 3)
	assert.Equal(t, w.Store.Listing(ref.UID).Version, request.After)
}

func TestAWorkflowBeyondTheWholeBudgetSaysSoAndKeepsItsPhase(t *testing.T) {
	w, budget := withReads(t, mib)
	ref := start(w, "large", wide(3, mib))
	budget.Bytes = 2 * mib
	_, _, err := get(t, w, "large", "")
	assert.Contains(t, w.Service.Public(t.Context(), "get", err).Message, "does not fit in Wakeline's memory of 2 MiB")
	phase, _, err := get(t, w, "large", "status.phase")
	require.NoError(t, err)
	assert.JSONEq(t, `{"status": {"phase": "Running"}}`, string(phase))
	explanation, err := w.Objects.Explain(t.Context(), apptest.Admin(), app.ExplainRequest{Kind: events.KindWorkflow, Ref: ref})
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(explanation), "does not fit")
	assert.Zero(t, budget.Reads.Usage().Used)
}

func TestNodesAreSelectedOneByOneAsTheWholeWouldBe(t *testing.T) {
	w, _ := withReads(t, 64*mib)
	start(w, "w", wide(1, 1))
	for fields, want := range map[string]string{
		"status.nodes.w.type":               `{"status": {"nodes": {"w": {"type": "Steps"}}}}`,
		"status.nodes.w.type,status.phase":  `{"status": {"phase": "Running", "nodes": {"w": {"type": "Steps"}}}}`,
		"status.nodes.nobody,metadata.name": `{"metadata": {"name": "w"}, "status": {"nodes": {}}}`,
		"status.outputs":                    `{"status": {}}`,
	} {
		answer, _, err := get(t, w, "w", fields)
		require.NoError(t, err)
		assert.JSONEq(t, want, string(answer), fields)
	}
}

func TestLargeBodiesWaitTheirTurnAndSmallOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, large := apptest.New(t, apptest.Options{Memory: memory.NewBudget(256 * mib)}), strings.Repeat("x", 2*mib)
		first, answered := context.WithCancel(t.Context())
		require.NoError(t, failureOf(w.Service.Bodies.Read(first, strings.NewReader(large))))
		second := make(chan error, 1)
		go func() { second <- failureOf(w.Service.Bodies.Read(t.Context(), strings.NewReader(large))) }()
		synctest.Wait()
		assert.Empty(t, second)
		require.NoError(t, failureOf(w.Service.Bodies.Read(t.Context(), strings.NewReader("{}"))))
		answered()
		assert.NoError(t, <-second)
	})
}
