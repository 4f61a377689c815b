package registry

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// scripted is a resolver on a fake clock, whose registry takes delay to give err.
type scripted struct {
	*Resolver
	t       *testing.T
	delay   time.Duration
	err     error
	fetches atomic.Int32
}

func withScripted(t *testing.T, test func(*testing.T, *scripted)) {
	synctest.Test(t, func(t *testing.T) {
		resolver, err := New(nil, "")
		require.NoError(t, err)
		s := &scripted{Resolver: resolver, t: t}
		s.fetch = func(ctx context.Context, query pod.ImageQuery, _ []corev1.Secret) (pod.Entrypoint, error) {
			s.fetches.Add(1)
			delay, err := s.delay, s.err
			select {
			case <-time.After(delay):
				return pod.Entrypoint{Cmd: []string{query.Image}}, err
			case <-ctx.Done():
				return pod.Entrypoint{}, ctx.Err()
			}
		}
		test(t, s)
		time.Sleep(lookupTimeout)
	})
}

func noSecrets(context.Context) ([]corev1.Secret, error) { return nil, nil }

func (s *scripted) expect(namespace, image string, wait time.Duration, found bool) {
	s.t.Helper()
	began := time.Now()
	entrypoint, err := s.Entrypoint(s.t.Context(), pod.ImageQuery{Namespace: namespace, Image: image}, noSecrets)
	assert.Equal(s.t, wait, time.Since(began))
	if found {
		assert.NoError(s.t, err)
		assert.Equal(s.t, []string{image}, entrypoint.Cmd)
	} else {
		assert.Error(s.t, err)
	}
}

func TestLookupsAtOnceAreOne(t *testing.T) {
	withScripted(t, func(t *testing.T, s *scripted) {
		s.delay = time.Second
		var steps sync.WaitGroup
		for range 50 {
			steps.Go(func() { s.expect("team", "app", time.Second, true) })
		}
		steps.Wait()
		assert.EqualValues(t, 1, s.fetches.Load())
	})
}

func TestAHangingRegistryDelaysOnlyANamespacesFirstStep(t *testing.T) {
	withScripted(t, func(t *testing.T, s *scripted) {
		s.delay = time.Hour
		s.expect("team", "first", patience, false)
		for _, image := range []string{"first", "second", "third"} {
			s.expect("team", image, 0, false)
		}
		synctest.Wait()
		assert.EqualValues(t, 2, s.fetches.Load(), "one lookup watches for the outage's end")

		s.delay = 0
		s.expect("team", "elsewhere.example/app", 0, true)
		s.expect("other", "first", 0, true)
		time.Sleep(outageLifetime)
		s.expect("team", "second", 0, false)
		synctest.Wait()
		s.expect("team", "third", 0, true)
	})
}

func TestASlowLookupServesTheNextStep(t *testing.T) {
	withScripted(t, func(_ *testing.T, s *scripted) {
		s.delay = 2 * patience
		s.expect("team", "app", patience, false)
		time.Sleep(2 * patience)
		s.expect("team", "app", 0, true)
	})
}

func TestOnlyASlowFailureIsRemembered(t *testing.T) {
	withScripted(t, func(_ *testing.T, s *scripted) {
		s.err = errors.New("connection refused")
		s.expect("team", "app", 0, false)
		s.delay = 2 * slowFailure
		s.expect("team", "app", s.delay, false)
		s.expect("team", "app", 0, false)
		time.Sleep(2 * outageLifetime)
		s.err = nil
		s.expect("team", "app", s.delay, true)
	})
}

func TestTheLastAnswerOutlastsAnOutageButNotARefusal(t *testing.T) {
	withScripted(t, func(_ *testing.T, s *scripted) {
		s.expect("team", "app", 0, true)
		time.Sleep(time.Hour)
		down := errors.New("the registry answered 503")
		s.err = down
		s.expect("team", "app", 0, true)
		s.err = &controller.Refusal{Err: errors.New("the registry answered 401")}
		s.expect("team", "app", 0, false)
		s.err = down
		s.expect("team", "app", 0, false)
	})
}
