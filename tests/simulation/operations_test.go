package simulation

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func selector(text string) workflow.Selector {
	parsed, err := workflow.ParseSelector(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// planOperations has users suspend, approve, retry and resubmit whatever happens to be there. Most are refused.
func (w *world) planOperations(span time.Duration) {
	retry := workflow.Retry{Actor: user}
	for range w.random.IntN(6) {
		inMode := workflow.Retry{Actor: user, Parameters: map[string]string{modeName: pick(w, modes...)}}
		command := pick[workflow.Command](w, retry, retry, inMode, inMode, inMode, workflow.Suspend{Actor: user}, workflow.ResumeAll{Actor: user},
			workflow.SetNodes{Actor: user, Selector: selector("phase=Running"), Outputs: map[string]string{"out": "given"}, Phase: pick(w, "", events.Succeeded)},
			workflow.Retry{Actor: user, RestartSuccessful: true, Selector: selector("templateName=t" + pick(w, "0", "1", "2", "3"))},
			workflow.Retry{Actor: user, Parameters: map[string]string{"library": libraryName}})
		w.planOnAny(w.upTo(2*span), func(c *controller.Controller, stream events.Stream) (projections.Listing, error) {
			return c.Workflows.Execute(ctx, stream, command)
		})
	}
	w.planMending(span)
	if w.chance(0.15) {
		w.planOnAny(w.upTo(span), func(c *controller.Controller, stream events.Stream) (projections.Listing, error) {
			if !w.ledger.workflows[stream.UID].Finished() {
				return projections.Listing{}, nil
			}
			return c.Submissions.Resubmit(ctx, request, stream, controller.ResubmitOptions{Memoized: true, Name: "again"})
		})
	}
	if w.chance(0.1) {
		w.plan(w.upTo(span), func(c *controller.Controller) (projections.Listing, error) {
			return projections.Listing{}, c.Caches.Clear(ctx, user, namespace, cacheName)
		})
	}
}

// planMending has users retry single steps, mark them as done, and retry with the latest templates.
func (w *world) planMending(span time.Duration) {
	for range w.random.IntN(5) {
		done := pick(w, nil, nil, &workflow.Done{Reason: "by hand"}, &workflow.Done{Reason: "by hand", Outputs: map[string]string{"out": "given"}})
		mend := workflow.Mend{Actor: user, Done: done, Selector: selector(pick(w, "phase=Failed", "phase!=Running", "templateName=t1"))}
		w.planOnAny(w.upTo(span), func(c *controller.Controller, stream events.Stream) (projections.Listing, error) {
			return c.Workflows.Execute(ctx, stream, mend)
		})
	}
	if !w.chance(0.3) {
		return
	}
	w.planOnAny(w.upTo(2*span), func(c *controller.Controller, stream events.Stream) (projections.Listing, error) {
		if !w.ledger.workflows[stream.UID].Finished() {
			return projections.Listing{}, nil
		}
		latest, err := c.Submissions.Latest(ctx, stream, nil)
		if err != nil {
			return projections.Listing{}, err
		}
		return c.Workflows.Execute(ctx, stream, workflow.Retry{Actor: user, Redefinition: latest.Redefinition})
	})
}

func (w *world) planOnAny(after time.Duration, do func(*controller.Controller, events.Stream) (projections.Listing, error)) {
	w.plan(after, func(c *controller.Controller) (projections.Listing, error) {
		heads := slices.DeleteFunc(w.store.All(), func(head controller.Head) bool { return head.Stream.Kind != events.KindWorkflow })
		if len(heads) == 0 {
			return projections.Listing{}, nil
		}
		return do(c, pick(w, heads...).Stream)
	})
}

func (w *world) planApprovals() {
	for _, head := range w.store.All() {
		state := w.ledger.workflows[head.Stream.UID]
		if state == nil || state.Finished() || !state.Live {
			continue
		}
		if state.Suspended || slices.ContainsFunc(state.Nodes, func(n *workflow.Node) bool { return n.Type == events.NodeSuspend && n.Phase == events.Running }) {
			w.plan(time.Second, func(c *controller.Controller) (projections.Listing, error) {
				return c.Workflows.Execute(ctx, head.Stream, workflow.ResumeAll{Actor: user})
			})
		}
	}
}
