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

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func newDesk(limit int) *lock.Desk {
	desk := &lock.Desk{Now: epoch, Usable: []string{"ns"}}
	for _, name := range []string{mutex, other, semaphore} {
		desk.Add(lock.New(lock.ParseName(name).Stream()))
	}
	desk.Lock(semaphore).Emit(events.LimitSet{Limit: &limit})
	return desk
}

func claim(workflow string, age, priority int, locks ...string) events.Claim {
	return events.Claim{Ticket: events.Ticket{Workflow: workflow}, Priority: priority, SubmittedAt: epoch.Add(-time.Duration(age)), Locks: locks}
}

func TestPriorityGoesFirstAndThenAge(t *testing.T) {
	desk := newDesk(2)
	for _, c := range []events.Claim{claim("young", 1, 0, semaphore), claim("old", 9, 0, semaphore), claim("low", 99, -1, semaphore), claim("urgent", 0, 5, semaphore)} {
		desk.Queue(c)
	}
	assert.Equal(t, []string{"old", "urgent"}, desk.Lock(semaphore).ToNudge())
	assert.Equal(t, 3, desk.Lock(semaphore).Place(events.Ticket{Workflow: "young"}))
}

func TestAClaimOnSeveralLocksKeepsItsPlaceUnlessThatWouldDeadlock(t *testing.T) {
	desk, holder := newDesk(1), claim("holder", 0, 0, mutex)
	desk.Queue(holder)
	desk.Grant(holder)
	both, behind, inner := claim("both", 9, 0, mutex, other), claim("behind", 5, 0, other), claim("inner", 7, 0, other)
	desk.Queue(both)
	desk.Queue(behind)
	assert.Equal(t, mutex, desk.Blocker(both).Name().String())
	assert.NotNil(t, desk.Blocker(behind), "it would starve the claim on both")
	inner.Within = []string{mutex}
	desk.Queue(inner)
	assert.Nil(t, desk.Blocker(inner), "the claim on both waits for this one to end")
}

func TestALimitThatCannotBeRead(t *testing.T) {
	name := lock.Name{Namespace: "ns", Type: lock.ConfigMap, Key: "limits/key"}
	desk, waiter := &lock.Desk{Now: epoch, Usable: []string{"ns"}}, claim("w", 0, 0, name.String())
	open := desk.Add(lock.New(name.Stream()))
	desk.Queue(waiter)
	assert.Equal(t, epoch, open.NextWake(epoch), "the limit is read at once")

	open.Read(events.LimitRead{Problem: "timeout", Passing: true})
	assert.Empty(t, desk.Refusal(waiter))
	assert.NotNil(t, desk.Blocker(waiter))

	open.Read(name.LimitIn(&corev1.ConfigMap{Data: map[string]string{"key": " 3\n"}}))
	open.Read(events.LimitRead{Problem: "timeout", Passing: true})
	assert.Nil(t, desk.Blocker(waiter), "the last limit stays in force")

	open.Read(name.LimitIn(&corev1.ConfigMap{Data: map[string]string{"key": "hunter2"}}))
	assert.Contains(t, desk.Refusal(waiter), "holds a whole number")
	assert.NotContains(t, desk.Refusal(waiter), "hunter2")

	desk.End(waiter)
	assert.Empty(t, open.Refusal(), "an idle lock reads its limit anew")
	assert.True(t, open.NextWake(epoch).IsZero())
}

func TestAbandonedClaimsAreEvicted(t *testing.T) {
	desk, gone, next := newDesk(1), claim("gone", 9, 0, mutex), claim("next", 0, 0, mutex)
	desk.Queue(gone)
	desk.Grant(gone)
	desk.Queue(next)
	desk.Lock(mutex).Evict(func(workflow string) bool { return workflow == "gone" })
	assert.Equal(t, []string{"next"}, desk.Lock(mutex).ToNudge())
}

func TestNoOrderOfClaimsDeadlocksOrExceedsALimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 3).Draw(t, "limit")
		desk := newDesk(limit)
		var waiting, holding []events.Claim
		for i := range rapid.IntRange(1, 20).Draw(t, "claims") {
			locks := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{mutex, other, semaphore}), 1, 3, rapid.ID).Draw(t, "locks")
			waiting = append(waiting, claim(fmt.Sprint(i), rapid.IntRange(0, 3).Draw(t, "age"), rapid.IntRange(0, 1).Draw(t, "priority"), locks...))
			desk.Queue(waiting[i])
		}
		for len(waiting)+len(holding) > 0 {
			waiting = slices.DeleteFunc(waiting, func(c events.Claim) bool {
				granted := desk.Blocker(c) == nil
				if granted {
					desk.Grant(c)
					holding = append(holding, c)
				}
				return granted
			})
			require.NotEmpty(t, holding)
			require.LessOrEqual(t, len(desk.Lock(mutex).Holders), 1)
			require.LessOrEqual(t, len(desk.Lock(semaphore).Holders), limit)

			var restored lock.State
			checkpoint, err := json.Marshal(desk.Lock(semaphore).State)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(checkpoint, &restored))
			for _, c := range waiting {
				require.Equal(t, desk.Lock(semaphore).Place(c.Ticket), restored.Place(c.Ticket))
			}

			at := rapid.IntRange(0, len(holding)-1).Draw(t, "ends")
			desk.End(holding[at])
			holding = slices.Delete(holding, at, at+1)
		}
		require.True(t, desk.Lock(mutex).Idle())
	})
}
