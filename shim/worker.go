package shim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// Runner runs a worker's steps, as many at once as the worker's capacity.
type Runner interface {
	// Run returns when the step has ended, which it brings about soon after ctx has. A step that is cut short has an
	// exit code other than 0, or a Report that is Interrupted. The worker adds FinishedAt, EndDeadline and EndDrained.
	Run(ctx context.Context, step protocol.Assignment, log io.Writer) protocol.StepEnd
}

const (
	// quietStart lets a short step be reported in one call.
	quietStart = 100 * time.Millisecond
	// newsWait gathers a step's lines into parts.
	newsWait = 300 * time.Millisecond
	// firstAnswerPatience is how long a new worker's calls may fail before its steps are better off in pods of their own.
	firstAnswerPatience = 10 * time.Second
	// dismissalPatience is how long a worker with nothing to report waits for a Wakeline that has gone.
	dismissalPatience = 5 * time.Minute
	// drainedPatience is the same for one whose pod has been told to end.
	drainedPatience = 3 * time.Second

	exitUndismissed = exitSignalled + int(syscall.SIGTERM)
)

// Work is a worker's process, as protocol.WorkerVariable describes it. It gives the code to exit with.
func Work(runner Runner) int {
	var settings protocol.Worker
	if err := Receive(protocol.WorkerVariable, &settings); err != nil {
		complain(err)
		return exitShimFailed
	}
	drain, stop := untilSignalled()
	defer stop()
	return WorkAs(drain, settings, runner)
}

// untilSignalled ends with any signal that an image is likely to have as its STOPSIGNAL.
func untilSignalled() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(),
		syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
}

// WorkAs is Work with the settings given. The end of the context drains the worker, as SIGTERM would.
func WorkAs(drain context.Context, settings protocol.Worker, runner Runner) int {
	now := time.Now()
	w := &worker{
		Worker: settings, born: now, idleSince: now,
		jobs: newJobs(runner, settings.Capacity), calls: newCalls(settings.URL, settings.Token),
	}
	defer w.calls.close()
	err := w.loop(drain.Done())
	if err == nil {
		return 0
	}
	complain(err)
	if !errors.Is(err, errUnreachable) {
		return exitUndismissed
	}
	leaveMessage(settings.Container, err)
	return protocol.ExitUnreachable
}

var errUnreachable = errors.New("the worker cannot reach Wakeline")

// worker decides when to call and when to leave. All of its state belongs to the goroutine of its loop.
type worker struct {
	protocol.Worker
	jobs  *jobs
	calls *calls

	born, idleSince time.Time
	// leftAt and drainedAt are zero until it takes no more steps, and until its pod is told to end.
	leftAt, drainedAt time.Time
	// answered says that Wakeline has ever answered.
	answered, dismissed bool
	// recall is what Wakeline has asked, until it has the answer.
	recall string
}

// loop gives nil once the worker has been dismissed.
func (w *worker) loop(drain <-chan struct{}) error {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	w.calls.dueIn(0)
	for !w.dismissed || !w.jobs.allReported() {
		if w.leftAt.IsZero() && w.jobs.runnerIsSpent() {
			w.leave()
		}
		if w.jobs.begin() {
			w.calls.dueIn(quietStart)
		}
		// This comes second, so that a worker runs what it has been given, however short its life is set to be.
		if hasCome(w.leaveAt()) {
			w.leave()
		}
		if hasCome(w.calls.nextAt()) {
			w.call()
		}
		if hasCome(w.giveUpAt()) {
			return errors.New("the worker leaves without having been dismissed")
		}
		alarm.Reset(time.Until(earliest(w.leaveAt(), w.calls.nextAt(), w.giveUpAt(), time.Now().Add(time.Hour))))
		select {
		case <-alarm.C:
		case <-drain:
			drain, w.drainedAt = nil, time.Now()
			w.leave()
			w.jobs.drain(time.Duration(w.GraceSeconds) * time.Second)
		case <-w.jobs.stirred:
			w.calls.dueIn(newsWait)
		case ended := <-w.jobs.ended:
			w.jobs.finish(ended)
			w.idleSince = time.Now()
			w.calls.dueIn(0)
		case reply := <-w.calls.replies:
			if err := w.hear(reply); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaveAt is zero if no time makes the worker leave, as things stand.
func (w *worker) leaveAt() (at time.Time) {
	switch {
	case !w.leftAt.IsZero():
		return at
	case !w.answered:
		// Its first step may be on its way.
		return w.born.Add(max(w.Idle, firstAnswerPatience))
	case w.jobs.areIdle():
		at = w.idleSince.Add(w.Idle)
	}
	if w.MaxAge > 0 {
		at = earliest(at, w.born.Add(w.MaxAge))
	}
	return at
}

func (w *worker) leave() {
	if w.leftAt.IsZero() {
		w.leftAt = time.Now()
	}
	w.jobs.close()
	w.calls.dueIn(0)
}

// giveUpAt is zero while the worker has anything to report.
func (w *worker) giveUpAt() time.Time {
	if w.leftAt.IsZero() || !w.jobs.allReported() {
		return time.Time{}
	}
	if w.drainedAt.IsZero() {
		return latest(w.leftAt, w.idleSince).Add(dismissalPatience)
	}
	return latest(w.drainedAt, w.idleSince).Add(drainedPatience)
}

func (w *worker) call() {
	call := protocol.Call{Leaving: !w.leftAt.IsZero()}
	var whole bool
	call.Steps, whole = w.jobs.reports()
	if w.recall != "" {
		call.Recall = &protocol.Recall{Asked: w.recall, Attempts: w.jobs.begun()}
	}
	w.calls.make(call)
	if !whole {
		w.calls.dueIn(newsWait)
	}
}

// hear gives an error if the worker is to end.
func (w *worker) hear(reply reply) error {
	w.calls.settle(reply)
	if reply.err != nil {
		return w.endFor(reply)
	}
	if !w.answered {
		w.answered, w.idleSince = true, time.Now()
	}
	answer := reply.answer
	if answer.Recall != "" {
		w.recall = answer.Recall
		w.calls.dueIn(0)
	} else if !answer.Redial {
		w.jobs.acknowledge(reply.call.Steps)
		if reply.call.Recall != nil && reply.call.Recall.Asked == w.recall {
			w.recall = ""
		}
	}
	w.dismissed = answer.Dismissed && reply.call.Leaving
	if w.jobs.obey(answer) {
		w.calls.dueIn(0)
	}
	if w.calls.isLast(reply) {
		if w.jobs.areFull() {
			w.calls.dueIn(quietStart) // It has only a stop to hear of.
		} else {
			w.calls.dueIn(0)
		}
	}
	return nil
}

// endFor gives an error if a call's failure ends the worker.
func (w *worker) endFor(failed reply) error {
	switch {
	case !w.drainedAt.IsZero() && failed.refused && w.jobs.areIdle():
		return failed.err
	case !w.answered && time.Since(w.born) >= firstAnswerPatience:
		return fmt.Errorf("%w: %w", errUnreachable, failed.err)
	}
	return nil
}

func hasCome(at time.Time) bool { return !at.IsZero() && !at.After(time.Now()) }

// earliest passes over times that are zero.
func earliest(times ...time.Time) (first time.Time) {
	for _, at := range times {
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
