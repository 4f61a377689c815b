//go:build cluster

package cluster

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// pulse is a workflow that makes a decision every 200 ms, with no pod, until it is stopped.
func pulse(name string) string {
	return fmt.Sprintf(`{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, templates: [
		{name: main, parallelism: 1, steps: [[{name: beat, template: beat, withSequence: {count: 5000}}]]}, {name: beat, suspend: {duration: 200ms}}]}}`, name)
}

// pulses are enough for every replica to have some.
const pulses = 16

func (f fixture) startPulses() {
	for i := range pulses {
		f.Apply(pulse(fmt.Sprint("pulse-", i)))
	}
}

// longestPause waits until every pulse has beaten for a while after now, and gives the longest gap from then on.
func (f fixture) longestPause(from time.Time) (longest time.Duration) {
	settled := time.Now().Add(time.Second)
	for i := range pulses {
		history := f.Until(workflows, fmt.Sprint("pulse-", i), func(h harness.History) bool { return h[len(h)-1].Time.After(settled) })
		for j := 1; j < len(history); j++ {
			if history[j].Time.After(from) {
				longest = max(longest, history[j].Time.Sub(history[j-1].Time))
			}
		}
	}
	return longest
}

// The pauses are logged and not asserted, since a busy machine stretches them. `make failover` prints them.
func TestTheOtherReplicasTakeOver(t *testing.T) {
	f := setUp(t)
	second := f.replica()
	f.startPulses()
	var third *harness.Server
	for _, change := range []struct {
		what string
		do   func()
	}{
		{"a new replica", func() { third = f.replica() }},
		{"a graceful stop", func() { second.Stop() }},
		{"kill -9", func() { third.Kill() }},
	} {
		began := time.Now()
		change.do()
		t.Logf("%s: the longest pause between two 200 ms steps was %s", change.what, f.longestPause(began).Round(time.Millisecond))
	}
}

func TestAFrozenReplicaDoesNoHarmWhenItWakes(t *testing.T) {
	f := setUp(t)
	frozen := f.replica()
	const count = 6
	for i := range count {
		frozen.Apply(fmt.Sprintf(`{kind: Workflow, metadata: {name: w%d}, spec: {entrypoint: main, podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s},
			templates: [{name: main, steps: [[{name: a, template: work}], [{name: b, template: work}]]}, {name: work, %s}]}}`, i, shell("echo ran")))
	}
	// A create that is frozen on its way out arrives late, and no replica can fence that.
	for i := range count {
		f.Until(workflows, fmt.Sprint("w", i), harness.Has[events.PodCreated](1))
	}
	frozen.Signal(syscall.SIGSTOP)
	t.Cleanup(func() { frozen.Signal(syscall.SIGCONT) })
	histories := make([]harness.History, count)
	for i := range count {
		histories[i] = f.Until(workflows, fmt.Sprint("w", i), func(h harness.History) bool { return harness.Finished(h) && harness.Has[events.PodDeleted](2)(h) })
		assert.Len(t, harness.Of[events.WorkflowSucceeded](histories[i]), 1)
	}

	frozen.Signal(syscall.SIGCONT)
	f.Kill() // What the woken one does next shows that it has worked off what it held.
	f.Server = frozen
	f.Apply(onePod("after", "", shell("true")))
	status, _ := f.Finish("after")
	require.Equal(t, events.Succeeded, status.Phase)
	for i, before := range histories {
		name := fmt.Sprint("w", i)
		assert.Equal(t, before.Names(), f.Until(workflows, name, harness.Finished).Names())
		harness.Eventually(t, "no pod of "+name+" is left", func() bool { return len(f.pods(name)) == 0 })
		_, log := f.Send("GET", f.Route(workflows, name, "log"), "", "")
		assert.Contains(t, log, `"content":"ran"`, "any replica serves any log")
	}
}
