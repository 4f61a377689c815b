package shim_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
)

type runnerFunc func(ctx context.Context, name string, log io.Writer) protocol.StepEnd

// loop is a worker whose steps are a function.
type loop struct {
	run   runnerFunc
	runs  atomic.Int64
	drain context.CancelFunc
	// exit waits for the worker's code.
	exit func() int
}

func (l *loop) Run(ctx context.Context, step protocol.Assignment, log io.Writer) protocol.StepEnd {
	l.runs.Add(1)
	return l.run(ctx, step.Pod, log)
}

func (w *wakeline) start(run runnerFunc) *loop {
	ctx, drain := context.WithCancel(context.Background())
	exited := make(chan int, 1)
	l := &loop{run: run, drain: drain, exit: sync.OnceValue(func() int { return <-exited })}
	go func() { exited <- shim.WorkAs(ctx, w.settings, l) }()
	w.t.Cleanup(func() {
		drain()
		l.exit()
	})
	return l
}

func saysItsName(_ context.Context, name string, log io.Writer) protocol.StepEnd {
	_, _ = io.WriteString(log, name)
	return protocol.StepEnd{Message: name}
}

func waitsToBeStopped(ctx context.Context, _ string, _ io.Writer) protocol.StepEnd {
	<-ctx.Done()
	return protocol.StepEnd{ExitCode: 143}
}

// waitsFor ends each step when the gate opens.
func waitsFor(gate <-chan struct{}) runnerFunc {
	return func(ctx context.Context, name string, log io.Writer) protocol.StepEnd {
		<-gate
		return saysItsName(ctx, name, log)
	}
}

func TestAnAssignmentThatIsRepeatedRunsOnce(t *testing.T) {
	t.Parallel()
	w, gate := newWakeline(t), make(chan struct{})
	worker := w.start(waitsFor(gate))
	w.assign("a", protocol.Task{})
	w.assign("a", protocol.Task{})
	w.await("both are handed out", func() bool { return len(w.owed) == 0 })
	close(gate)
	first := w.until("a", hasEnded)
	assert.Equal(t, []string{"a"}, first.lines)

	w.loseAll()
	again := w.run("a", protocol.Task{})
	assert.Equal(t, []any{first.StartedAt, first.End}, []any{again.StartedAt, again.End})
	assert.EqualValues(t, 1, worker.runs.Load())
}

func TestAWorkerRecallsWhatItHasBegunAndNothingElse(t *testing.T) {
	t.Parallel()
	w := newWakeline(t)
	worker := w.start(saysItsName)
	w.run("ran", protocol.Task{})
	w.stop("unknown")
	returned := w.until("unknown", hasEnded)
	assert.Equal(t, []any{protocol.EndReturned, false}, []any{returned.End.Reason, hasBegun(returned)})

	w.loseAll()
	assert.Equal(t, protocol.EndReturned, w.run("unknown", protocol.Task{}).End.Reason, "its assignment comes after its stop")
	w.loseAll()
	assert.Equal(t, &protocol.Recall{Asked: "why", Attempts: []protocol.Attempt{attempt("ran")}}, w.recall("why"))
	w.run("next", protocol.Task{})
	w.await("it is not said again", func() bool { return w.latest.Recall == nil })
	assert.EqualValues(t, 2, worker.runs.Load())
}

func TestAWorkersMemoryIsBounded(t *testing.T) {
	t.Parallel()
	w := newWakeline(t)
	w.settings.Capacity = 256
	worker := w.start(func(_ context.Context, name string, _ io.Writer) protocol.StepEnd {
		if strings.HasPrefix(name, "large") {
			return protocol.StepEnd{Message: strings.Repeat("x", 3<<20)}
		}
		return protocol.StepEnd{}
	})
	w.run("large-1", protocol.Task{})
	w.run("large-2", protocol.Task{})
	w.loseAll()
	assert.Equal(t, protocol.EndForgotten, w.run("large-1", protocol.Task{}).End.Reason)
	assert.Len(t, w.run("large-2", protocol.Task{}).End.Message, 3<<20)
	assert.EqualValues(t, 2, worker.runs.Load())

	const batch = 100
	for first := 0; first < shim.RememberedAttempts; first += batch {
		var answer protocol.Answer
		for i := range batch {
			answer.Run = append(answer.Run, assignment(fmt.Sprint(first+i), protocol.Task{}))
		}
		w.say(answer)
		w.until(fmt.Sprint(first+batch-1), hasEnded)
	}
	w.loseAll()
	recall := w.recall("all")
	assert.Equal(t, shim.RememberedAttempts, len(recall.Attempts))
	assert.False(t, slices.Contains(recall.Attempts, attempt("large-2")))
}

func TestAResultIsKeptUntilItIsAcknowledged(t *testing.T) {
	t.Parallel()
	w, gate := newWakeline(t), make(chan struct{})
	w.start(waitsFor(gate))
	w.assign("a", protocol.Task{})
	w.until("a", hasBegun)
	faults := []func(http.ResponseWriter){
		func(response http.ResponseWriter) { response.WriteHeader(http.StatusServiceUnavailable) },
		func(response http.ResponseWriter) { response.WriteHeader(http.StatusUnauthorized) },
		func(response http.ResponseWriter) { _, _ = io.WriteString(response, `{"run": [`) },
		func(response http.ResponseWriter) { _, _ = io.WriteString(response, `{"recall": "x"}`) },
		func(response http.ResponseWriter) { _, _ = io.WriteString(response, `{"redial": true}`) },
	}
	w.change(func() {
		w.intercept = func(response http.ResponseWriter, _ *http.Request, _ protocol.Call) bool {
			if len(faults) == 0 {
				return false
			}
			faults[0](response)
			faults = faults[1:]
			return true
		}
	})
	close(gate)
	step := w.until("a", hasEnded)
	assert.Equal(t, []any{"a", []string{"a"}}, []any{step.End.Message, step.lines})
}

func TestARedialIsOnANewConnection(t *testing.T) {
	t.Parallel()
	w := newWakeline(t)
	from, redials := map[string]bool{}, []int{}
	w.intercept = func(response http.ResponseWriter, request *http.Request, call protocol.Call) bool {
		if len(redials) == 4 {
			return false
		}
		from[request.RemoteAddr], redials = true, append(redials, call.Redials)
		return json.NewEncoder(response).Encode(protocol.Answer{Redial: true}) == nil
	}
	w.start(saysItsName)
	w.run("a", protocol.Task{})
	assert.Equal(t, []int{0, 1, 2, 3}, redials)
	assert.Len(t, from, 4)
}

func TestStepsRunAsManyAtOnceAsTheWorkerHasRoomFor(t *testing.T) {
	t.Parallel()
	w := newWakeline(t)
	w.settings.Capacity = 2
	w.start(waitsToBeStopped)
	for _, name := range []string{"a", "b", "c", "d"} {
		w.assign(name, protocol.Task{})
	}
	assert.False(t, hasBegun(w.until("d", func(heard) bool { return true })))
	w.stop("d")
	assert.Equal(t, protocol.EndReturned, w.until("d", hasEnded).End.Reason)
	assert.False(t, hasBegun(w.until("c", func(heard) bool { return true })))
	w.stop("a")
	stopped := w.until("a", hasEnded)
	assert.Equal(t, []any{143, protocol.EndReason(""), true}, []any{stopped.End.ExitCode, stopped.End.Reason, stopped.Stopping})
	w.until("c", hasBegun)
	w.stop("b")
	w.stop("c")
}

func TestALogIsSentWhileItGrowsAndOnlyItsEndIsKept(t *testing.T) {
	t.Parallel()
	w, gate := newWakeline(t), make(chan struct{})
	w.start(func(_ context.Context, _ string, log io.Writer) protocol.StepEnd {
		_, _ = io.WriteString(log, "first\nsec")
		<-gate
		_, _ = io.WriteString(log, "ond\n")
		<-gate
		_, _ = io.WriteString(log, strings.Repeat("flood\n", 100_000)+"last")
		return protocol.StepEnd{}
	})
	w.assign("a", protocol.Task{})
	assert.Equal(t, []string{"first"}, w.until("a", hasLogged).lines)
	gate <- struct{}{}
	step := w.until("a", func(step heard) bool { return len(step.lines) > 1 })
	assert.Equal(t, []any{[]string{"first", "second"}, false}, []any{step.lines, step.cut})
	close(gate)
	step = w.until("a", hasEnded)
	assert.Equal(t, []any{"last", true}, []any{step.lines[len(step.lines)-1], step.cut})
	w.change(func() {
		for _, call := range w.calls {
			if len(call.Steps) > 0 && call.Steps[0].Log != nil {
				assert.LessOrEqual(t, len(call.Steps[0].Log.Lines), 4<<10)
			}
		}
	})
}

func TestAnIdleWorkerLeavesOnlyWhenItIsDismissed(t *testing.T) {
	t.Parallel()
	w := newWakeline(t)
	w.settings.Idle = time.Millisecond
	late := protocol.Answer{Run: []protocol.Assignment{assignment("late", protocol.Task{})}}
	w.intercept = func(response http.ResponseWriter, _ *http.Request, call protocol.Call) bool {
		return call.Leaving && len(call.Steps) == 0 && w.steps["late"] == nil && json.NewEncoder(response).Encode(late) == nil
	}
	w.assign("a", protocol.Task{})
	worker := w.start(saysItsName)
	assert.Zero(t, worker.exit())
	assert.Equal(t, "a", w.until("a", hasEnded).End.Message)
	assert.EqualValues(t, 1, worker.runs.Load())
}

func TestAnOldWorkerFinishesItsStepAndTakesNoMore(t *testing.T) {
	t.Parallel()
	w, gate := newWakeline(t), make(chan struct{})
	w.settings.MaxAge, w.settings.Capacity = time.Nanosecond, 2
	w.assign("a", protocol.Task{})
	worker := w.start(waitsFor(gate))
	w.await("it says that it is leaving", func() bool { return w.latest.Leaving })
	assert.Equal(t, protocol.EndReturned, w.run("b", protocol.Task{}).End.Reason)
	close(gate)
	assert.Equal(t, "a", w.until("a", hasEnded).End.Message)
	assert.Zero(t, worker.exit())
}

func TestADrainLetsAShortStepFinish(t *testing.T) {
	t.Parallel()
	w, gate := newWakeline(t), make(chan struct{})
	worker := w.start(waitsFor(gate))
	w.assign("a", protocol.Task{})
	w.assign("waiting", protocol.Task{})
	w.until("waiting", func(heard) bool { return true })
	worker.drain()
	assert.Equal(t, protocol.EndReturned, w.until("waiting", hasEnded).End.Reason)
	close(gate)
	end := w.until("a", hasEnded).End
	assert.Equal(t, []any{"a", protocol.EndReason("")}, []any{end.Message, end.Reason})
	assert.Zero(t, worker.exit())
}

func TestAWorkerThatNeverGetsAnAnswerSaysWhy(t *testing.T) {
	t.Parallel()
	w := newWakeline(t)
	w.settings.Container.MessagePath = filepath.Join(t.TempDir(), "message")
	require.NoError(t, os.WriteFile(w.settings.Container.MessagePath, nil, 0o600))
	w.intercept = func(response http.ResponseWriter, _ *http.Request, _ protocol.Call) bool {
		http.Error(response, "the mesh has no route", http.StatusBadGateway)
		return true
	}
	assert.Equal(t, protocol.ExitUnreachable, w.start(saysItsName).exit())
	message, err := os.ReadFile(w.settings.Container.MessagePath)
	require.NoError(t, err)
	assert.Regexp(t, "cannot reach Wakeline: .* 502 Bad Gateway the mesh has no route", string(message))
}
