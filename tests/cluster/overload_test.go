//go:build cluster

package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestWhenKubernetesAnswers429StepsWaitAndThenRunOnce(t *testing.T) {
	var refused atomic.Int64
	var relented atomic.Bool
	f := setUp(t, withProxy(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/pods") || relented.Load() {
			return false
		}
		refused.Add(1)
		w.Header().Set("Retry-After", "0")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		return true
	})...)
	const count = 4
	for i := range count {
		f.Apply(onePod(fmt.Sprint("w", i), "", shell("true")))
	}
	for i := range count {
		f.Until(workflows, fmt.Sprint("w", i), harness.Has[events.EffectFailed](1))
	}
	assert.Contains(t, strings.ToLower(f.explanation(workflows, "w0")), "too many requests")

	relented.Store(true)
	for i := range count {
		status, history := f.Finish(fmt.Sprint("w", i))
		assert.Equal(t, events.Succeeded, status.Phase)
		assert.Len(t, harness.Of[events.EffectFailed](history), 1, "the same error is recorded once, not %d times", refused.Load())
		assert.Len(t, harness.Of[events.PodCreated](history), 1)
	}
}
