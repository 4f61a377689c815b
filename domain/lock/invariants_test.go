package lock_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

func TestViolations(t *testing.T) {
	ticket := func(workflow string) events.Ticket { return events.Ticket{Workflow: workflow, Request: 2} }
	queued := func(w string) events.Event {
		return events.ClaimQueued{Claim: events.Claim{Ticket: ticket(w), Holder: "n/" + w}}
	}
	granted := func(w string) events.Event { return events.ClaimGranted{Ticket: ticket(w)} }
	ended := func(w string) events.Event { return events.ClaimEnded{Ticket: ticket(w)} }
	limit := func(n int) events.Event { return events.LimitRead{Limit: n} }
	for want, happened := range map[string][]events.Event{
		"grants it to request 2 of workflow a, which was not waiting":           {limit(1), granted("a")},
		"grants it to request 2 of workflow b, which was not waiting":           {limit(2), queued("b"), granted("b"), granted("b")},
		"grants it to n/a while its limit is not known":                         {queued("a"), granted("a")},
		"grants it to n/a, which makes 1 holders with a limit of 0":             {limit(0), queued("a"), granted("a")},
		"queues request 2 of workflow a, which it has already":                  {queued("a"), queued("a")},
		"ends request 2 of workflow a, which neither holds it nor waits for it": {queued("a"), ended("a"), ended("a")},
		// A limit may fall below the number of holders. Only a grant must keep it.
		"grants it to n/c, which makes 2 holders with a limit of 1": {
			limit(2), queued("a"), queued("b"), queued("c"), granted("a"), granted("b"), limit(1), ended("a"), granted("c"),
		},
	} {
		state := lock.New(lock.Name{Namespace: "n", Type: lock.ConfigMap, Key: "map/key"}.Stream())
		last := len(happened) - 1
		for i, event := range happened[:last] {
			assert.Empty(t, state.Violation(event), want)
			state.Apply(events.Record{Version: i + 1, Event: event})
		}
		assert.Equal(t, want, state.Violation(happened[last]))
	}
}
