package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const runsAPod = "entrypoint: a, templates: [{name: a, container: {image: a, command: [a]}}]"

func TestWaitingWritesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		policy controller.Policy
		body   string
	}{
		"a user":      {body: waitsForAUser},
		"a mutex":     {body: mutexes("m") + waitsForAUser},
		"a semaphore": {body: semaphore + waitsForAUser},
		"a limit":     {body: waitsForAUser, policy: controller.Policy{Parallelism: 1}},
		"a pod":       {body: runsAPod},
		"a TTL":       {body: "ttlStrategy: {secondsAfterCompletion: 86400}, entrypoint: a, templates: [{name: a, suspend: {duration: '0'}}]"},
		"a hook":      {body: "hooks: {late: {expression: 'asFloat(workflow.duration) > 86400', template: a}}, " + waitsForAUser},
	} {
		t.Run("for "+name, func(t *testing.T) {
			s := newSite(t, c.policy)
			s.begin("first", c.body)
			s.begin("second", c.body)
			s.pass(time.Minute)
			s.counted.appends = 0
			s.pass(time.Hour)
			assert.Zero(t, s.counted.appends)
			for _, head := range s.store.All() {
				assert.WithinRange(t, head.WakeAt, s.now, s.now.Add(moment.SafetyBeat), "never stuck: %s", head.Stream.Name)
			}
		})
	}
}

func TestAChangedLimitIsReadWithinABeatEvenAfterARestart(t *testing.T) {
	s := newSite(t, controller.Policy{})
	s.begin("first", semaphore+waitsForAUser)
	second, third := s.begin("second", semaphore+waitsForAUser), s.begin("third", semaphore+waitsForAUser)
	s.pass(time.Hour)
	s.cluster.limit = "2"
	s.pass(lock.Beat)
	assert.Equal(t, []events.Phase{events.Running, events.Pending}, []events.Phase{s.phaseOf(second), s.phaseOf(third)})

	s.restart()
	s.pass(time.Minute)
	s.cluster.limit = "3"
	s.pass(lock.Beat)
	assert.Equal(t, events.Running, s.phaseOf(third))
}

func TestARestartWithAHigherLimitStartsThoseThatWait(t *testing.T) {
	s := newSite(t, controller.Policy{Parallelism: 1})
	s.begin("first", waitsForAUser)
	second := s.begin("second", waitsForAUser)
	s.policy.Parallelism = 2
	s.restart()
	s.pass(time.Second)
	assert.Equal(t, events.Running, s.phaseOf(second))
}

func TestAPodThatVanishesUnseenIsMissed(t *testing.T) {
	for name, c := range map[string]struct {
		after, within time.Duration
		restarts      bool
	}{
		"soon while it is young":      {after: time.Minute, within: workflow.Beat},
		"within minutes at any age":   {after: 3 * time.Hour, within: workflow.SlowestBeat},
		"at once by the next replica": {after: 3 * time.Hour, within: time.Second, restarts: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, controller.Policy{})
			stream := s.begin("w", runsAPod)
			s.pass(c.after)
			require.Equal(t, events.Running, s.phaseOf(stream))
			s.cluster.pods = nil
			if c.restarts {
				s.restart()
			}
			s.pass(c.within)
			assert.Equal(t, events.Error, s.phaseOf(stream))
		})
	}
}

func TestTheSafetyBeatMendsALostNudge(t *testing.T) {
	s := newSite(t, controller.Policy{})
	first, second := s.begin("first", mutexes("m")+waitsForAUser), s.begin("second", mutexes("m")+waitsForAUser)
	s.counted.beforeAppend = func(changes []controller.Change) { changes[len(changes)-1].Nudge = nil }
	s.command(first, workflow.ResumeAll{})
	s.pass(time.Minute)
	require.Equal(t, events.Pending, s.phaseOf(second))

	s.counted.beforeAppend, s.now = nil, s.now.Add(moment.SafetyBeat)
	s.pass(time.Second)
	assert.Equal(t, events.Running, s.phaseOf(second))
}
