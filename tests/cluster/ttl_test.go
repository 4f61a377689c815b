//go:build cluster

package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestTTLNeedsNoWatchAndSurvivesARestart(t *testing.T) {
	f := setUpAlone(t, withSilentWatch(t)...)
	const ttl = "ttlStrategy: {secondsAfterSuccess: 0, secondsAfterFailure: 6},"
	f.Apply(onePod("passes", ttl, shell("true")))
	f.Apply(onePod("fails", ttl, shell("false")))

	passed := f.Until(workflows, "passes", harness.Has[events.PodDeleted](1))
	assert.WithinDuration(t, harness.TimesOf[events.WorkflowSucceeded](passed)[0], harness.TimesOf[events.TTLExpired](passed)[0], time.Second)
	harness.Eventually(t, "its pod has gone", func() bool { return len(f.pods("passes")) == 0 })

	dueAt := harness.Of[events.WorkflowFailed](f.Until(workflows, "fails", harness.Finished))[0].ExpiresAt
	f.Kill()
	<-time.After(time.Until(dueAt))
	f.Restart()
	restartedAt := time.Now()
	expiredAt := harness.TimesOf[events.TTLExpired](f.Until(workflows, "fails", harness.Has[events.TTLExpired](1)))[0]
	assert.WithinRange(t, expiredAt, dueAt, restartedAt.Add(time.Second))

	live, err := f.List(t.Context(), workflows, nil)
	require.NoError(t, err)
	assert.Empty(t, live.Items)
	assert.Equal(t, events.Failed, f.Status("fails").Phase, "its history is still served")
}

func TestAnOldTimerDoesNotRemoveANewWorkflowOfTheSameName(t *testing.T) {
	f := setUpAlone(t)
	f.Apply(onePod("job", "ttlStrategy: {secondsAfterFailure: 6},", shell("false")))
	dueAt := harness.Of[events.WorkflowFailed](f.Until(workflows, "job", harness.Finished))[0].ExpiresAt
	require.NoError(t, f.Delete(t.Context(), workflows, "job"))

	f.Apply(onePod("job", "ttlStrategy: {secondsAfterSuccess: 8},", shell("true")))
	history := f.Until(workflows, "job", harness.Has[events.TTLExpired](1))
	ownDueAt := harness.TimesOf[events.WorkflowSucceeded](history)[0].Add(8 * time.Second)
	assert.True(t, ownDueAt.After(dueAt))
	assert.WithinRange(t, harness.TimesOf[events.TTLExpired](history)[0], ownDueAt, ownDueAt.Add(time.Second))
}

func TestAnOldTimerDoesNotRemoveARetriedWorkflow(t *testing.T) {
	f := setUp(t)
	f.Apply(gate("job", "ttlStrategy: {secondsAfterFailure: 10},"))
	_, err := f.Act(t.Context(), workflows, "job", "terminate")
	require.NoError(t, err)
	dueAt := harness.Of[events.WorkflowFailed](f.Until(workflows, "job", harness.Finished))[0].ExpiresAt
	_, err = f.Act(t.Context(), workflows, "job", "retry")
	require.NoError(t, err)

	<-time.After(time.Until(dueAt))
	f.resume("job") // A look at it, which would also act on the timer.
	assert.Empty(t, harness.Of[events.TTLExpired](f.Until(workflows, "job", harness.Has[events.WorkflowSucceeded](1))))
}
