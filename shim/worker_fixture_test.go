package shim_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/shim/protocol"
)

// wakeline answers one worker. What it has accepted of each step is kept as the service would keep it.
type wakeline struct {
	t        *testing.T
	settings protocol.Worker

	mu      sync.Mutex
	changed chan struct{}
	owed    []protocol.Answer
	// intercept may answer a call in place of the usual, which then accepts nothing of it.
	intercept func(http.ResponseWriter, *http.Request, protocol.Call) (answered bool)
	calls     []protocol.Call
	latest    protocol.Call
	steps     map[string]*heard
}

type heard struct {
	protocol.StepReport
	lines     []string
	lastStamp string
	cut       bool
}

func (h heard) report() protocol.Report {
	report, _ := protocol.ParseMessage(h.End.Message)
	return report
}

func newWakeline(t *testing.T) *wakeline {
	w := &wakeline{t: t, changed: make(chan struct{}), steps: map[string]*heard{}}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	w.settings = protocol.Worker{URL: server.URL, Token: "token", Capacity: 1, Idle: time.Hour, GraceSeconds: 600}
	return w
}

func (w *wakeline) change(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
	close(w.changed)
	w.changed = make(chan struct{})
}

// waitFor tries the condition under the lock, after each change.
func (w *wakeline) waitFor(giveUp <-chan struct{}, condition func() bool) bool {
	for {
		w.mu.Lock()
		holds, changed := condition(), w.changed
		w.mu.Unlock()
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-giveUp:
			return false
		}
	}
}

func (w *wakeline) await(what string, condition func() bool) {
	w.t.Helper()
	late := make(chan struct{})
	defer time.AfterFunc(2*time.Minute, func() { close(late) }).Stop()
	require.True(w.t, w.waitFor(late, condition), what)
}

func (w *wakeline) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	var call protocol.Call
	if json.NewDecoder(request.Body).Decode(&call) != nil {
		return // The worker has ended.
	}
	assert.Equal(w.t, "Bearer token", request.Header.Get("Authorization"))
	var answered bool
	w.change(func() {
		w.calls = append(w.calls, call)
		if call.Sequence > w.latest.Sequence {
			w.latest = call
		}
		answered = w.intercept != nil && w.intercept(response, request, call)
		if !answered {
			w.accept(call)
		}
	})
	if answered {
		return
	}
	var answer protocol.Answer
	hasNews := slices.ContainsFunc(call.Steps, func(step protocol.StepReport) bool { return step.End != nil || step.Log != nil })
	isDismissed := call.Leaving && !slices.ContainsFunc(call.Steps, func(step protocol.StepReport) bool { return step.End == nil })
	w.waitFor(request.Context().Done(), func() bool {
		if len(w.owed) > 0 {
			answer, w.owed = w.owed[0], w.owed[1:]
			return true
		}
		answer.Dismissed = isDismissed
		return hasNews || isDismissed || w.latest.Sequence > call.Sequence
	})
	_ = json.NewEncoder(response).Encode(answer) // The worker may have ended.
}

func (w *wakeline) accept(call protocol.Call) {
	for _, report := range call.Steps {
		step := w.steps[report.Pod]
		if step == nil {
			step = &heard{}
			w.steps[report.Pod] = step
		}
		if report.Log != nil {
			step.cut = step.cut || report.Log.Cut
			for line := range strings.Lines(string(report.Log.Lines)) {
				stamp, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
				if _, err := time.Parse(time.RFC3339Nano, stamp); assert.NoError(w.t, err) && stamp > step.lastStamp {
					step.lines, step.lastStamp = append(step.lines, text), stamp
				}
			}
		}
		if step.End == nil || report.End != nil {
			step.StepReport = report
		}
	}
}

func (w *wakeline) say(answer protocol.Answer) { w.change(func() { w.owed = append(w.owed, answer) }) }

func attempt(name string) protocol.Attempt { return protocol.Attempt{Workflow: "uid", Pod: name} }

func assignment(name string, task protocol.Task) protocol.Assignment {
	return protocol.Assignment{Attempt: attempt(name), LogBytes: 4 << 10, Task: task}
}

func (w *wakeline) assign(name string, task protocol.Task) {
	w.say(protocol.Answer{Run: []protocol.Assignment{assignment(name, task)}})
}

func (w *wakeline) stop(name string) { w.say(protocol.Answer{Stop: []protocol.Attempt{attempt(name)}}) }

func (w *wakeline) until(name string, condition func(heard) bool) (step heard) {
	w.t.Helper()
	w.await("the awaited report of "+name, func() bool {
		if known := w.steps[name]; known != nil {
			step = *known
			return condition(step)
		}
		return false
	})
	return step
}

func hasEnded(step heard) bool  { return step.End != nil }
func hasBegun(step heard) bool  { return !step.StartedAt.IsZero() }
func hasLogged(step heard) bool { return len(step.lines) > 0 }

func (w *wakeline) run(name string, task protocol.Task) heard {
	w.t.Helper()
	w.assign(name, task)
	return w.until(name, hasEnded)
}

func (w *wakeline) recall(asked string) (recall *protocol.Recall) {
	w.say(protocol.Answer{Recall: asked})
	w.await("the recall", func() bool {
		recall = w.latest.Recall
		return recall != nil
	})
	return recall
}

// loseAll is a failover, once the worker has heard that all which it has said is accepted.
func (w *wakeline) loseAll() {
	w.await("a call with nothing to report", func() bool { return len(w.latest.Steps) == 0 })
	w.change(func() { clear(w.steps) })
}
