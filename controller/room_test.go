package controller_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const mib = 1 << 20

// process is a controller whose jobs run when the test says.
type process struct {
	*controller.Controller
	t        *testing.T
	store    controller.Store
	executor *inTurn
}

func startProcess(t *testing.T, config controller.Config) process {
	executor := &inTurn{}
	config.Cluster, config.Executor, config.Entropy = acceptingCluster{}, executor, rand.Reader
	return process{controller.New(config), t, config.Store, executor}
}

func (p process) submit(name, text string) events.Stream {
	documents, err := spec.ReadDocuments([]byte(text))
	require.NoError(p.t, err)
	manifest := &spec.Workflow{}
	manifest.Metadata.Name = name
	require.NoError(p.t, documents[0].Decode(&manifest.Spec).Err())
	listing, err := p.Submissions.Submit(p.t.Context(), controller.Request{}, manifest)
	require.NoError(p.t, err)
	return listing.Stream
}

// work polls once, and does every job that follows. afterEach may be nil.
func (p process) work(afterEach func()) {
	require.NoError(p.t, p.Poll(p.t.Context()))
	for e := p.executor; len(e.jobs) > 0; e.jobs = e.jobs[1:] {
		e.jobs[0](p.t.Context())
		if afterEach != nil {
			afterEach()
		}
	}
}

func (p process) state(stream events.Stream) *workflow.State {
	state, err := controller.LoadWorkflow(context.Background(), p.store, stream)
	require.NoError(p.t, err)
	return state
}

// passing is a loop that passes each of its waiting steps a text of that many bytes.
func passing(steps, bytes int) string {
	return fmt.Sprintf(`{entrypoint: m, templates: [{name: gate, inputs: {parameters: [{name: in}]}, suspend: {}},
		{name: m, steps: [[{name: s, template: gate, withSequence: {count: %d},
		arguments: {parameters: [{name: in, value: "{{=sprig.repeat(%d, 'x')}}"}]}}]]}]}`, steps, bytes)
}

func TestWorkflowsThatDoNotFitEndAloneAndTakeTurnsWithTheMemory(t *testing.T) {
	budget := memory.NewBudget(64 * mib)
	budget.Workflows = memory.NewPool("workflows", 10*mib)
	p := startProcess(t, controller.Config{Store: storetest.NewMemory(time.Now), Memory: budget})
	var wide []events.Stream
	for i := range 5 {
		wide = append(wide, p.submit(fmt.Sprint("wide", i), passing(1000, mib)))
	}
	bystander, mostWaiting := p.submit("bystander", "{entrypoint: m, templates: [{name: m, suspend: {duration: '0'}}]}"), 0
	check := func() {
		usage := budget.Workflows.Usage()
		assert.LessOrEqual(t, usage.Used, usage.Capacity*3/2+budget.OneWorkflow())
		mostWaiting = max(mostWaiting, usage.Waiting)
	}
	p.work(check)
	assert.Equal(t, events.Succeeded, p.state(bystander).Phase)
	assert.Positive(t, mostWaiting)
	for range wide {
		p.work(check)
	}
	for _, stream := range wide {
		assert.Equal(t, events.Error, p.state(stream).Phase)
		assert.Contains(t, p.state(stream).Message, "reached the limit of 16 MiB")
	}
	for _, pool := range budget.Pools() {
		assert.Zero(t, pool.Usage().Used, pool.Name)
	}
}

func TestTheCacheKeepsOnlyWhatFits(t *testing.T) {
	budget := memory.NewBudget(memory.DefaultBudget)
	budget.Workflows = memory.NewPool("workflows", mib)
	p := startProcess(t, controller.Config{Store: storetest.NewMemory(time.Now), Memory: budget})
	first := p.submit("first", passing(1, 100<<10))
	for i := range 20 {
		p.submit(fmt.Sprint("w", i), passing(1, 100<<10))
	}
	p.work(nil)
	assert.InDelta(t, mib-mib/8, budget.Workflows.Usage().Used, mib/8)
	listing, err := p.Workflows.Execute(t.Context(), first, workflow.ResumeAll{})
	require.NoError(t, err)
	assert.Equal(t, events.Succeeded, listing.Phase)
}

func TestAHistoryFromAProcessWithMoreMemoryOpensOrSaysWhyNot(t *testing.T) {
	for budget, want := range map[int]string{
		40 * mib: "reached the limit of 10 MiB",
		8 * mib:  "abandoned while halted: the workflow does not fit in Wakeline's memory of 8 MiB",
	} {
		store := storetest.NewMemory(time.Now)
		roomy := startProcess(t, controller.Config{Store: store})
		stream := roomy.submit("large", passing(10, mib))
		roomy.work(nil)

		tight := startProcess(t, controller.Config{Store: store, Memory: memory.NewBudget(budget)})
		_, err := tight.Workflows.Command(t.Context(), stream, workflow.Recheck{})
		require.NoError(t, err)
		_, err = tight.Workflows.Command(t.Context(), stream, workflow.Shutdown{Strategy: spec.ShutdownTerminate})
		require.NoError(t, err)
		assert.Contains(t, tight.state(stream).Message, want)
		assert.Len(t, tight.state(stream).Nodes, 12)
	}
}
