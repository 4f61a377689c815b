package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

// requesting is a workflow whose request 2 is for the lock.
func requesting(t *testing.T, store *postgres.Store, wanted *story) *story {
	request := events.LockRequested{Locks: []string{lock.NameOf(wanted.Stream).String()}}
	return newStory(t, store, events.KindWorkflow, "team", "w").add(submitted(nil), request)
}

func holding(t *testing.T, store *postgres.Store, held *story) *story {
	return requesting(t, store, held).add(events.LockAcquired{Request: 2})
}

func TestVerifyHoldsLocksAndWorkflowsAgainstEachOther(t *testing.T) {
	grant := func(mutex *story, to string) {
		claim := claimOf(to, 2)
		mutex.add(claim, events.ClaimGranted{Ticket: claim.Ticket})
	}
	store := open(t, postgrestest.NewDatabase(t))
	mutex := lockStory(t, store, lock.Mutex).add(uses(1)...)
	requireProblems := func(want ...string) {
		t.Helper()
		problems, _ := verify(t, store)
		assert.ElementsMatch(t, want, problems)
	}

	workflow := requesting(t, store, mutex)
	grant(mutex, workflow.UID)
	requireProblems() // A workflow records a grant after its lock has.
	workflow.add(events.LockAcquired{Request: 2})
	requireProblems()
	workflow.add(events.LockReleased{Request: 2})
	requireProblems("Mutex/m: it is held by team/w, whose own history has no such request open")
	// The lock drops the request of a workflow that is over by itself.
	workflow.add(events.WorkflowFailed{}, events.WorkflowDeleted{})
	requireProblems()

	second := holding(t, store, mutex)
	requireProblems("w: it holds the lock team/Mutex/m, whose own history does not say so")
	grant(mutex, second.UID)
	requireProblems("Mutex/m: event 7 grants it to team/w, which makes 2 holders with a limit of 1")
	grant(mutex, "01234567-0000-4000-8000-000000000000")
	requireProblems(
		"Mutex/m: event 7 grants it to team/w, which makes 2 holders with a limit of 1; 2 of its events break its rules",
		"Mutex/m: it is held by team/w, whose own history has no such request open")
}
