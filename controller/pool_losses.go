package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// A worker that has not called for silentFor has its log searched, that far back, for a complaint. It is given up once
// it has complained for cutOffPatience, or at the second complaint if one of its steps is to stop.
const (
	silentFor      = time.Minute
	cutOffPatience = 5 * time.Minute
)

func (f *fleet) noteGone(name, uid string, now time.Time) {
	if f.workers[uid] == nil {
		f.notice(pod.WorkerState{Observation: pod.Observation{Name: name, UID: uid}}, now)
	}
	worker := f.workers[uid]
	worker.isGone = true
	worker.giveUp(cmp.Or(worker.Deleting, pod.MessageDeleted))
}

func (w *fleetWorker) giveUp(why string) {
	if !w.Over {
		w.Over, w.Why = true, why
	}
}

// listen reads the logs of silent workers. Silence alone proves nothing: another replica may be serving them.
func (t *poolTender) listen(ctx context.Context, p *livePool) (err error) {
	var silent []*fleetWorker
	var refs []pod.Ref
	t.board.with(func(now time.Time) {
		p.callers.forgetSilent(now)
		for _, worker := range p.fleet.sorted() {
			isQuiet := now.Sub(cmp.Or(worker.logReadAt, worker.knownAt)) >= silentFor/2
			if p.callers.byUID[worker.UID] != nil {
				worker.cutOffSince = time.Time{}
			} else if worker.Started && !worker.Over && isQuiet {
				worker.logReadAt = now
				silent, refs = append(silent, worker), append(refs, pod.Ref{Owner: p.owner, Name: worker.Name, UID: worker.UID})
			}
		}
	})
	for i, worker := range silent {
		cause, readErr := t.complaintOf(ctx, refs[i])
		err = errors.Join(err, readErr)
		t.board.with(func(now time.Time) {
			mustStop := !worker.cutOffSince.IsZero() && p.demands.engagementOf(worker.UID, "").Stopping > 0
			worker.cutOffSince = cmp.Or(worker.cutOffSince, now)
			if cause == "" {
				worker.cutOffSince = time.Time{}
			} else if mustStop || now.Sub(worker.cutOffSince) >= cutOffPatience {
				worker.giveUp(fmt.Sprintf("worker %s cannot reach --callback-url: %s", worker.Name, cause))
			}
		})
	}
	return err
}

// complaintOf gives what a worker has lately said of its calls' failing, or nothing.
func (t *poolTender) complaintOf(ctx context.Context, worker pod.Ref) (cause string, _ error) {
	tail := newLogTail(pod.ComplaintBytes, false, nil)
	options := tail.options(spec.MainContainer)
	options.SinceSeconds = new(int64(silentFor.Seconds()))
	log, err := t.cluster.Logs(ctx, worker, options)
	if err == nil {
		err = tail.read(log)
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		return "", fmt.Errorf("read the log of worker %s: %w", worker.Name, err)
	}
	text, _ := tail.unsaved()
	cause, _ = pod.ComplaintIn(text.lines, worker.Name)
	return cause, nil
}

// funeral is what is owed for a worker that has ended, or is no longer wanted.
type funeral struct {
	fleetWorker
	engaging []events.Stream
	force    bool
}

// bury ends the steps of the workers that will report nothing more, and only then deletes their pods.
func (t *poolTender) bury(ctx context.Context, p *livePool) (err error) {
	var funerals []funeral
	t.board.with(func(now time.Time) {
		isRetired := !p.fleet.ownersEnd.IsZero() && !now.Before(p.fleet.ownersEnd.Add(lingerFor))
		for _, worker := range p.fleet.sorted() {
			isOverdue := worker.Deleting != "" && now.After(worker.GoneBy.Add(workflow.TerminationSlack))
			if isOverdue {
				worker.giveUp(worker.Deleting + ", and did not end within its grace period")
			}
			engaging := p.demands.engaging(worker.UID)
			isOwed := !worker.isBuried || worker.isGone || isOverdue || len(engaging) > 0
			if (worker.Over && isOwed) || (!worker.Over && isRetired && worker.Deleting == "") {
				funerals = append(funerals, funeral{*worker, engaging, isOverdue})
			}
		}
	})
	for _, each := range funerals {
		if buryErr := t.buryOne(ctx, p, each); buryErr != nil {
			err = errors.Join(err, fmt.Errorf("worker %s: %w", each.Name, buryErr))
		}
	}
	return err
}

func (t *poolTender) buryOne(ctx context.Context, p *livePool, of funeral) error {
	for _, stream := range of.engaging {
		if !of.Over {
			break
		}
		if err := t.command(ctx, stream, workflow.WorkerLost{Pool: p.ID, UID: of.UID, Reason: of.Why}); err != nil {
			return err
		}
	}
	if !of.isGone {
		if err := t.cluster.DeletePod(ctx, pod.Ref{Owner: p.owner, Name: of.Name, UID: of.UID}, of.force); err != nil {
			return fmt.Errorf("delete its pod: %w", err)
		}
	}
	t.board.with(func(now time.Time) {
		if !of.Over {
			return
		}
		if !of.isBuried {
			t.noteEnd(p, of, now)
		}
		p.fleet.workers[of.UID].isBuried = true
		p.callers.forget(of.UID)
		if of.isGone {
			delete(p.fleet.workers, of.UID)
		}
	})
	return nil
}

// noteEnd counts a worker that has failed before it ever called. It needs the board's mutex.
func (t *poolTender) noteEnd(p *livePool, of funeral, now time.Time) {
	hasWorked := of.hasCalled || len(of.engaging) > 0 || (of.End.Exited && of.End.ExitCode == 0)
	if hasWorked || of.isGone || of.Deleting != "" {
		return
	}
	p.fleet.failedStarts++
	switch {
	case of.Unreachable && of.isOwn: // Any other may have called while this replica was down.
		maps.DeleteFunc(t.unreachable, func(_ string, earlier decline) bool { return earlier.reasonAt(now) == "" })
		t.unreachable[p.owner.Namespace] = decline{"a worker could not reach --callback-url: " + of.Why, now.Add(declineFor)}
	case p.fleet.failedStarts >= mostFailedStarts || of.End.Final:
		p.fleet.failedStarts = 0
		p.fleet.declined = decline{"its workers end before they take a step: " + of.Why, now.Add(declineFor)}
	}
}
