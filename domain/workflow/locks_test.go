package workflow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// loopOverLocks has steps that each ask for the most mutexes that one can, with that in their names.
func loopOverLocks(t *testing.T, steps int, settings, name string) *driver {
	var mutexes []string
	for i := range spec.MaxLocks {
		mutexes = append(mutexes, fmt.Sprintf(`{name: "%03d-%s"}`, i, name))
	}
	d := newDriver(t, fmt.Sprintf(`{entrypoint: m, arguments: {parameters: [{name: long, value: %s}]}, templates: [
  {name: m, %s steps: [[{name: s, template: a, withSequence: {count: %d}, arguments: {parameters: [{name: i, value: "{{item}}"}]}}]]},
  {name: a, inputs: {parameters: [{name: i}]}, suspend: {duration: 1s}, synchronization: {mutexes: [%s]}}]}`,
		strings.Repeat("x", 400), settings, steps, strings.Join(mutexes, ", ")))
	d.quiet = true
	d.execute([]string{"submit"})
	return d
}

func TestLoopsAndTagsCannotMultiplyLocksWithoutBound(t *testing.T) {
	const name = "{{workflow.parameters.long}}"
	d := loopOverLocks(t, 20, "", name)
	assert.Len(t, d.state.LockRequests(), 16)
	refused := d.state.Node("w[0].s(16:16)")
	assert.Equal(t, events.Error, refused.Phase)
	assert.Equal(t, "synchronization: the workflow has reached the limit of 64 MiB of open requests for locks", refused.Message)

	d = loopOverLocks(t, 20, "parallelism: 4,", name)
	d.execute([]string{"wait", "1m"})
	assert.Equal(t, events.Succeeded, d.state.Phase, "what has been released no longer counts")
}

func TestExplainNamesEveryAwaitedLockAndLoadsFew(t *testing.T) {
	d := loopOverLocks(t, 4, "", "{{=asInt(inputs.parameters.i) % 2}}")
	require.Len(t, d.awaitedLocks(), spec.MaxLocks)
	named, placed := 0, 0
	for _, wait := range d.state.Explain(d.now, time.Time{}, d.awaitedLocks()...) {
		named += strings.Count(wait.For, "lock ns/Mutex/")
		placed += strings.Count(wait.For, "in place 1 of 1")
	}
	assert.Equal(t, []int{2 * spec.MaxLocks, spec.MaxLocks}, []int{named, placed})
}
