package lock_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

func TestUndoLeavesALockAsItWas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state, now := newTransaction(2).Lock(semaphore).State, epoch
		claims := rapid.SliceOfN(rapid.Map(rapid.IntRange(0, 7), func(i int) events.Claim {
			return claim(fmt.Sprint(i), i%3, i%2, semaphore)
		}), 0, 5)
		describe := func() string {
			encoded, err := json.Marshal(state.Checkpoint())
			require.NoError(t, err)
			text := fmt.Sprint(state.Version, state.Size(), string(encoded))
			for i := range 8 {
				ticket := events.Ticket{Workflow: fmt.Sprint(i)}
				text += fmt.Sprint(state.Place(ticket), state.IsHeldBy(ticket))
			}
			return text
		}
		for range 10 {
			now = now.Add(time.Second)
			before, tx := describe(), &lock.Transaction{Now: now}
			tx.Add(state)
			business := &lock.Business{Usable: usable, Ended: claims.Draw(t, "ended"), Asked: claims.Draw(t, "asked")}
			tx.Enter(business)
			tx.Answer(business)
			if rapid.Bool().Draw(t, "loses") {
				tx.Undo()
				require.Equal(t, before, describe())
			}
		}
	})
}

func TestARecordedRequestForTooManyLocksIsRefusedWithoutQueueing(t *testing.T) {
	tx, greedy := &lock.Transaction{Now: epoch}, claim("greedy", 0, 0)
	for i := range 6_000 {
		greedy.Locks = append(greedy.Locks, fmt.Sprint(mutex, i))
		tx.Add(lock.New(lock.ParseName(greedy.Locks[i]).Stream()))
	}
	business := &lock.Business{Workflow: "greedy", Usable: usable, Asked: []events.Claim{greedy}}
	tx.Enter(business)
	assert.Equal(t, "synchronization: it names 6000 locks, and the limit is 100", tx.Answer(business)[0].Refusal)
	assert.Empty(t, tx.All()[0].Records)
}
