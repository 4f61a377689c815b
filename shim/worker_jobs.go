package shim

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// callBytes is about how much of outputs and logs a call takes, beyond its first step's.
	callBytes = 4 << 20
	// finishingTime is short, since a machine that is taken back gives less than the pod's grace.
	finishingTime = 2 * time.Second
)

var errDeadline = errors.New("the step has run out of time")

// drainedError says that the worker's pod is ending, and how long a step has left before it must be reported.
type drainedError struct{ grace time.Duration }

func (drainedError) Error() string { return "the worker's pod was told to end" }

// job is an attempt whose end Wakeline has not acknowledged.
type job struct {
	protocol.Assignment
	startedAt time.Time
	stopping  bool
	end       *protocol.StepEnd
	// These are nil until it has begun.
	stop context.CancelCauseFunc
	log  *stepLog

	progress             atomic.Pointer[string]
	acknowledgedProgress string
}

func (j *job) isWaiting() bool { return j.stop == nil && j.end == nil }

// ending is a runner's word that a job has ended.
type ending struct {
	job *job
	end protocol.StepEnd
}

// jobs runs each attempt once, and keeps what is to be said of it. Only its channels are for other goroutines.
type jobs struct {
	runner   Runner
	capacity int
	// stirred says that a step has news that can wait a little.
	stirred chan struct{}
	ended   chan ending

	// open is in the order of arrival. What comes while the worker is full waits here for its turn.
	open    []*job
	running int
	past    memory
	closed  bool
}

func newJobs(runner Runner, capacity int) *jobs {
	capacity = max(1, capacity)
	return &jobs{runner: runner, capacity: capacity, stirred: make(chan struct{}, 1), ended: make(chan ending, capacity)}
}

func (s *jobs) allReported() bool { return len(s.open) == 0 }
func (s *jobs) areIdle() bool     { return s.unended() == 0 }
func (s *jobs) areFull() bool     { return s.unended() >= s.capacity }

func (s *jobs) unended() (count int) {
	for _, j := range s.open {
		if j.end == nil {
			count++
		}
	}
	return count
}

// runnerIsSpent reports whether a step has left the pod unfit for the next.
func (s *jobs) runnerIsSpent() bool {
	runner, canBe := s.runner.(interface{ isSpent() bool })
	return canBe && runner.isSpent()
}

func (s *jobs) find(attempt protocol.Attempt) *job {
	if i := slices.IndexFunc(s.open, func(j *job) bool { return j.Attempt == attempt }); i >= 0 {
		return s.open[i]
	}
	return nil
}

// obey reports whether there is anything to say at once.
func (s *jobs) obey(answer protocol.Answer) (urgent bool) {
	for _, attempt := range answer.Stop {
		j, isNew := s.admit(protocol.Assignment{Attempt: attempt})
		urgent = urgent || isNew || !j.stopping
		j.stopping = true
		if j.isWaiting() {
			j.giveBack("it was stopped before it began")
		} else if j.end == nil {
			j.stop(nil)
		}
	}
	for _, assignment := range answer.Run {
		j, isNew := s.admit(assignment)
		if s.closed && j.isWaiting() {
			j.giveBack(workerIsLeaving)
		}
		urgent = urgent || isNew && j.end != nil
	}
	return urgent
}

// admit gives an attempt's job, which has ended already if the worker remembers it.
func (s *jobs) admit(assignment protocol.Assignment) (j *job, isNew bool) {
	if j := s.find(assignment.Attempt); j != nil {
		return j, false
	}
	j = &job{Assignment: assignment}
	j.startedAt, j.end = s.past.recall(assignment.Attempt)
	s.open = append(s.open, j)
	return j, true
}

const workerIsLeaving = "the worker is leaving"

func (j *job) giveBack(why string) {
	j.end = &protocol.StepEnd{FinishedAt: time.Now(), Reason: protocol.EndReturned, Message: why}
}

// close gives back what has not begun, now and from now on.
func (s *jobs) close() {
	s.closed = true
	for _, j := range s.open {
		if j.isWaiting() {
			j.giveBack(workerIsLeaving)
		}
	}
}

// drain gives a step a moment to finish by itself. It is then stopped, and killed in time to be reported.
func (s *jobs) drain(grace time.Duration) {
	for _, j := range s.open {
		if stop := j.stop; stop != nil {
			time.AfterFunc(min(grace/10, finishingTime), func() { stop(drainedError{grace: grace * 8 / 10}) })
		}
	}
}

// begin starts what there is room for, and reports whether that was anything.
func (s *jobs) begin() (began bool) {
	for _, j := range s.open {
		if s.running < s.capacity && j.isWaiting() {
			var ctx context.Context
			ctx, j.stop = context.WithCancelCause(context.Background())
			j.startedAt, j.log = time.Now(), &stepLog{limit: min(j.LogBytes, maxLogBytes), grown: s.stir}
			s.running++
			began = true
			go func() { s.ended <- ending{j, s.run(ctx, j)} }()
		}
	}
	return began
}

func (s *jobs) stir() {
	select {
	case s.stirred <- struct{}{}:
	default:
	}
}

// run has a goroutine of its own.
func (s *jobs) run(ctx context.Context, j *job) protocol.StepEnd {
	if seconds := j.Task.ActiveSeconds; seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(min(seconds, 1<<32))*time.Second, errDeadline)
		defer cancel()
	}
	if path := j.Task.Instructions.ProgressPath; path != "" {
		go watchProgress(ctx, path, func(progress string) error {
			j.progress.Store(&progress)
			s.stir()
			return nil
		})
	}
	log := &lineWriter{to: j.log}
	end := s.runner.Run(ctx, j.Assignment, log)
	log.flush()
	end.FinishedAt = time.Now()
	if cause := context.Cause(ctx); cause != nil && end.Reason == "" && wasCutShort(end) {
		if errors.Is(cause, errDeadline) {
			end.Reason = protocol.EndDeadline
		} else if errors.As(cause, new(drainedError)) {
			end.Reason = protocol.EndDrained
		}
	}
	return end
}

func wasCutShort(end protocol.StepEnd) bool {
	report, _ := protocol.ParseMessage(end.Message) // A step with no report was not interrupted.
	return end.ExitCode != 0 || report.Interrupted
}

func (s *jobs) finish(ended ending) {
	j := ended.job
	j.stop(nil)
	j.end = &ended.end
	s.running--
	if reason := j.end.Reason; reason == protocol.EndUnfit || reason == protocol.EndReturned {
		j.startedAt = time.Time{}
	}
}

// reports says where every job stands, and whether nothing had to be left to the next call.
func (s *jobs) reports() (reports []protocol.StepReport, whole bool) {
	room, whole := callBytes, true
	for _, j := range s.open {
		report := protocol.StepReport{Attempt: j.Attempt, StartedAt: j.startedAt, Stopping: j.stopping}
		if progress := j.progress.Load(); progress != nil && *progress != j.acknowledgedProgress {
			report.Progress = *progress
		}
		if room > 0 {
			report.Log, report.End = j.log.unacknowledged(), j.end
		} else {
			whole = false
		}
		if report.Log != nil {
			room -= len(report.Log.Lines)
		}
		if report.End != nil {
			room -= len(report.End.Message)
		}
		reports = append(reports, report)
	}
	return reports, whole
}

func (s *jobs) acknowledge(reports []protocol.StepReport) {
	for _, report := range reports {
		j := s.find(report.Attempt)
		switch {
		case j == nil:
		case report.End != nil:
			s.past.keep(j.Attempt, j.startedAt, j.end)
			s.open = slices.DeleteFunc(s.open, func(other *job) bool { return other == j })
		default:
			if report.Progress != "" {
				j.acknowledgedProgress = report.Progress
			}
			j.log.acknowledge(report.Log)
		}
	}
}

// begun lists the attempts that have run here, as far as the worker remembers.
func (s *jobs) begun() []protocol.Attempt {
	attempts := s.past.begun()
	for _, j := range s.open {
		if _, end := s.past.recall(j.Attempt); end == nil && !j.startedAt.IsZero() {
			attempts = append(attempts, j.Attempt)
		}
	}
	return attempts
}
