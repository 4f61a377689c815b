package memory_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller/memory"
)

const mib = 1 << 20

func claimOf(t *testing.T, pool *memory.Pool, bytes int) *memory.Claim {
	t.Helper()
	claim := pool.Claim()
	require.True(t, claim.Resize(bytes))
	return claim
}

func TestAFullPoolLetsLargeClaimsThroughOneAtATimeAndInOrder(t *testing.T) {
	pool := memory.NewPool("", 100*mib)
	claimOf(t, pool, 100*mib)
	first, second, third := claimOf(t, pool, 500*mib), pool.Claim(), pool.Claim()
	assert.False(t, second.Resize(50*mib))
	assert.False(t, third.Resize(10*mib))
	assert.True(t, first.Resize(600*mib), "the one that is let through can finish")
	assert.True(t, first.HoldsOthersUp())

	first.Release()
	assert.False(t, third.Resize(10*mib))
	assert.False(t, pool.Claim().Resize(10*mib), "a newcomer does not pass them")
	assert.True(t, second.Resize(50*mib))
	second.Release()
	assert.True(t, third.Resize(10*mib))
}

func TestSmallClaimsDoNotWaitBehindLargeOnesAndAreBoundedToo(t *testing.T) {
	pool := memory.NewPool("", 100*mib)
	claimOf(t, pool, 100*mib)
	claimOf(t, pool, 500*mib)
	require.False(t, pool.Claim().Resize(50*mib))
	admitted := func(size int) (bytes int) {
		for pool.Claim().Resize(size) {
			bytes += size
		}
		return bytes
	}
	assert.Equal(t, 24*mib, admitted(memory.Medium))
	assert.Equal(t, 26*mib, admitted(memory.Small))
}

func TestWhatIsIdleGoesBeforeAnythingWaits(t *testing.T) {
	pool := memory.NewPool("", 100*mib)
	idle := []*memory.Claim{claimOf(t, pool, 40*mib), claimOf(t, pool, 40*mib)}
	pool.ReclaimBy(func() bool {
		if len(idle) == 0 {
			return false
		}
		idle[0].Release()
		idle = idle[1:]
		return true
	})
	assert.False(t, claimOf(t, pool, 50*mib).IsOverdrawn())
	assert.Len(t, idle, 1)
}

func TestAnOverdraftEndsOnceItsClaimHasSettledAndFits(t *testing.T) {
	pool := memory.NewPool("", 100*mib)
	other, late := claimOf(t, pool, 80*mib), claimOf(t, pool, 80*mib)
	other.Release()
	assert.True(t, late.IsOverdrawn(), "it may still grow")
	late.Settle()
	assert.False(t, late.IsOverdrawn())
}

func TestAClaimThatGivesUpLeavesTheLine(t *testing.T) {
	pool := memory.NewPool("", mib)
	holder := claimOf(t, pool, 100*mib)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, pool.Claim().Await(ended, 100*mib), context.Canceled)
	holder.Release()
	assert.Equal(t, memory.Usage{Capacity: mib}, pool.Usage())
}

func TestClaimsThatGrowTogetherAllFinishWithinTheBound(t *testing.T) {
	const capacity, each = 100 * mib, 70 * mib
	pool := memory.NewPool("", capacity)
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() {
			claim := pool.Claim()
			defer claim.Release()
			for bytes := 10 * mib; bytes <= each; bytes += 10 * mib {
				assert.NoError(t, claim.Await(t.Context(), bytes))
				assert.LessOrEqual(t, pool.Usage().Used, capacity+each)
			}
		})
	}
	all.Wait()
	assert.Zero(t, pool.Usage().Used)
}
