package lock_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

const (
	mutex     = "ns/Mutex/m"
	other     = "ns/Mutex/other"
	semaphore = "ns/Database/s"
)

var usable = []string{"ns"}

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func newTransaction(limit int) *lock.Transaction {
	tx := &lock.Transaction{Now: epoch}
	for _, name := range []string{mutex, other, semaphore} {
		tx.Add(lock.New(lock.ParseName(name).Stream()))
	}
	tx.Lock(semaphore).Emit(events.LimitSet{Limit: &limit})
	return tx
}

func claim(workflow string, age, priority int, locks ...string) events.Claim {
	return events.Claim{Ticket: events.Ticket{Workflow: workflow}, Priority: priority, SubmittedAt: epoch.Add(-time.Duration(age)), Locks: locks}
}

func TestPriorityGoesFirstAndThenAge(t *testing.T) {
	tx := newTransaction(2)
	for _, c := range []events.Claim{claim("young", 1, 0, semaphore), claim("old", 9, 0, semaphore), claim("low", 99, -1, semaphore), claim("urgent", 0, 5, semaphore)} {
		tx.Queue(c)
	}
	assert.Equal(t, []string{"old", "urgent"}, tx.Lock(semaphore).ToNudge())
	assert.Equal(t, 3, tx.Lock(semaphore).Place(events.Ticket{Workflow: "young"}))
}

func TestAClaimOnSeveralLocksKeepsItsPlaceUnlessThatWouldDeadlock(t *testing.T) {
	tx, holder := newTransaction(1), claim("holder", 0, 0, mutex)
	tx.Queue(holder)
	tx.Grant(holder)
	both, behind, inner := claim("both", 9, 0, mutex, other), claim("behind", 5, 0, other), claim("inner", 7, 0, other)
	tx.Queue(both)
	tx.Queue(behind)
	assert.Equal(t, mutex, tx.Blocker(both).Name().String())
	assert.NotNil(t, tx.Blocker(behind), "it would starve the claim on both")
	inner.Within = []string{mutex}
	tx.Queue(inner)
	assert.Nil(t, tx.Blocker(inner), "the claim on both waits for this one to end")
}

func TestALimitThatCannotBeRead(t *testing.T) {
	name := lock.Name{Namespace: "ns", Type: lock.ConfigMap, Key: "limits/key"}
	tx, waiter := &lock.Transaction{Now: epoch}, claim("w", 0, 0, name.String())
	open := tx.Add(lock.New(name.Stream()))
	tx.Queue(waiter)
	assert.Equal(t, epoch, open.NextWake(epoch), "the limit is read at once")

	open.Read(events.LimitRead{Problem: "timeout", Passing: true})
	assert.Empty(t, tx.Refusal(waiter, usable))
	assert.NotNil(t, tx.Blocker(waiter))

	open.Read(name.LimitIn(&corev1.ConfigMap{Data: map[string]string{"key": " 3\n"}}))
	open.Read(events.LimitRead{Problem: "timeout", Passing: true})
	assert.Nil(t, tx.Blocker(waiter), "the last limit stays in force")
	assert.Equal(t, &events.LimitRead{Limit: 3, Problem: "timeout", Passing: true}, open.Reading, "and the problem is shown")
	open.Read(name.LimitIn(&corev1.ConfigMap{Data: map[string]string{"key": "3"}}))
	assert.Empty(t, open.Reading.Problem)

	open.Read(name.LimitIn(&corev1.ConfigMap{Data: map[string]string{"key": "hunter2"}}))
	assert.Contains(t, tx.Refusal(waiter, usable), "holds a whole number")
	assert.NotContains(t, tx.Refusal(waiter, usable), "hunter2")

	tx.End(waiter)
	assert.Empty(t, open.Refusal(), "an idle lock reads its limit anew")
	assert.True(t, open.NextWake(epoch).IsZero())
}

func TestAbandonedClaimsAreEvicted(t *testing.T) {
	tx, gone, next := newTransaction(1), claim("gone", 9, 0, mutex), claim("next", 0, 0, mutex)
	tx.Queue(gone)
	tx.Grant(gone)
	tx.Queue(next)
	tx.Lock(mutex).Evict(map[string]bool{"gone": true})
	assert.Equal(t, []string{"next"}, tx.Lock(mutex).ToNudge())
}

func TestNoOrderOfClaimsDeadlocksOrExceedsALimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 3).Draw(t, "limit")
		tx := newTransaction(limit)
		var waiting, holding []events.Claim
		for i := range rapid.IntRange(1, 20).Draw(t, "claims") {
			locks := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{mutex, other, semaphore}), 1, 3, rapid.ID).Draw(t, "locks")
			waiting = append(waiting, claim(fmt.Sprint(i), rapid.IntRange(0, 3).Draw(t, "age"), rapid.IntRange(0, 1).Draw(t, "priority"), locks...))
			tx.Queue(waiting[i])
		}
		for len(waiting)+len(holding) > 0 {
			waiting = slices.DeleteFunc(waiting, func(c events.Claim) bool {
				granted := tx.Blocker(c) == nil
				if granted {
					tx.Grant(c)
					holding = append(holding, c)
				}
				return granted
			})
			require.NotEmpty(t, holding)
			require.LessOrEqual(t, len(tx.Lock(mutex).Holders), 1)
			require.LessOrEqual(t, len(tx.Lock(semaphore).Holders), limit)

			var restored lock.State
			checkpoint, err := json.Marshal(tx.Lock(semaphore).State)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(checkpoint, &restored))
			for _, c := range waiting {
				require.Equal(t, tx.Lock(semaphore).Place(c.Ticket), restored.Place(c.Ticket))
			}

			at := rapid.IntRange(0, len(holding)-1).Draw(t, "ends")
			tx.End(holding[at])
			holding = slices.Delete(holding, at, at+1)
		}
		require.True(t, tx.Lock(mutex).Idle())
	})
}
