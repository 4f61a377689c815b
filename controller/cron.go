package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// moveCron settles the ticks that have passed and starts at most one run, in one transaction.
func (c *Controller) moveCron(ctx context.Context, s *stream, nudges int) error {
	state, now := s.cron, c.Store.Now()
	runs, err := c.runStatuses(ctx, state)
	if err != nil {
		return err
	}
	expected := state.Version
	records := state.Decide(now, runs)
	var run *newRun
	if tick, due := state.Due(now); due {
		launch := cron.Launch{Tick: tick}
		if run, err = c.prepareRun(ctx, state, &launch, now); err != nil {
			return err
		}
		records = append(records, state.Settle(now, launch)...)
	}
	change := cronChange(state, expected, records, state.NextWake(now), nudges)
	if run == nil {
		err = c.commit(ctx, change)
	} else {
		err = c.commitOpening(ctx, run.state, now, run.change, change)
	}
	if errors.Is(err, ErrExists) {
		return ErrConflict // The run's name was taken a moment ago. The next look will see by what.
	} else if err != nil {
		return err
	}
	return c.tendRuns(ctx, state, runs)
}

func cronChange(state *cron.State, expected int, records []events.Record, wakeAt time.Time, nudges int) Change {
	change := Change{Stream: state.Stream, Expected: expected, Records: records, WakeAt: wakeAt, Nudges: nudges}
	if len(records) > 0 {
		change.Listing = projections.OfCron(state, expected)
	}
	return change
}

func (c *Controller) runStatuses(ctx context.Context, state *cron.State) (map[string]cron.RunStatus, error) {
	heads, err := c.Store.Heads(ctx, state.RunUIDs()...)
	runs := make(map[string]cron.RunStatus, len(heads))
	for _, head := range heads {
		runs[head.Stream.UID] = cron.RunStatus{Phase: head.Phase, FinishedAt: head.FinishedAt, Live: head.Live}
	}
	return runs, err
}

// newRun is a tick's workflow, decided and not yet committed.
type newRun struct {
	state  *workflow.State
	change Change
}

// prepareRun gives the tick's workflow, or else says in launch why there is none.
func (c *Controller) prepareRun(ctx context.Context, state *cron.State, launch *cron.Launch, now time.Time) (*newRun, error) {
	identity := runStream(state, state.RunFor(launch.Tick))
	switch holder, err := c.Store.Find(ctx, identity.Kind, identity.Namespace, identity.Name, false); {
	case err != nil && !errors.Is(err, ErrNotFound):
		return nil, err
	case holder.Live && holder.Stream.UID != identity.UID:
		launch.Error = fmt.Sprintf("another workflow is named %s", identity.Name)
		return nil, nil
	case err == nil:
		_, err := c.head(ctx, identity.UID)
		if launch.AlreadyRan = err == nil; !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	manifest := cron.WorkflowOf(state.Manifest, launch.Tick.ScheduledTime)
	manifest.Metadata.Name = identity.Name
	manifest.Header = storedHeader(manifest.Header, events.KindWorkflow, manifest.Metadata.Labels[spec.LabelCreator])
	pins, err := c.pin(ctx, identity.Namespace, &manifest.Spec, c.Policy.library())
	if err != nil {
		return nil, err
	}
	run := &newRun{state: workflow.New(identity)}
	submit := workflow.Submit{Actor: state.Actor()}
	if err = spec.ValidateWorkflow(manifest, pins.Library).Err(); err == nil {
		submit.Event, err = c.admit(*manifest, pins)
	}
	if submit.Event.Cron = state.Stream.UID; err == nil {
		run.change, err = c.open(run.state, now, submit)
	}
	if err != nil {
		launch.Error = err.Error()
		return nil, nil //nolint:nilerr // It is the tick's outcome, and is recorded.
	}
	return run, nil
}

func runStream(state *cron.State, run events.Run) events.Stream {
	return events.Stream{UID: run.UID, Kind: events.KindWorkflow, Namespace: state.Stream.Namespace, Name: run.Name}
}

// tendRuns terminates and deletes the runs that the cron no longer wants. Each nudges it when it has.
func (c *Controller) tendRuns(ctx context.Context, state *cron.State, runs map[string]cron.RunStatus) error {
	for _, run := range state.ToTerminate() {
		shutdown := workflow.Shutdown{Actor: state.Actor(), Strategy: spec.ShutdownTerminate}
		if _, err := c.CommandWorkflow(ctx, runStream(state, run), shutdown); err != nil {
			return err
		}
	}
	for _, run := range state.ToDelete() {
		if !runs[run.UID].Live {
			continue
		}
		if _, err := c.CommandWorkflow(ctx, runStream(state, run), workflow.Delete{Actor: state.Actor(), OnlyFinished: state.Live}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Controller) haltCron(ctx context.Context, s *stream, head Head, reason string) error {
	now := c.Store.Now()
	expected := s.cron.Version
	records, _ := s.cron.Execute(now, events.ActorController, cron.Halt(reason)) // Halting cannot be refused.
	return c.commit(ctx, cronChange(s.cron, expected, records, now.Add(time.Minute), head.Nudges))
}

// CommandCron executes a user's command, and returns the cron's listing once that is committed.
func (c *Controller) CommandCron(ctx context.Context, identity events.Stream, actor string, command cron.Command) (listing projections.Listing, err error) {
	err = c.command(ctx, identity, func(s *stream) error {
		// What fell due under the old schedule is settled under it.
		for s.cron.Halted == "" && s.cron.HasDueTick(c.Store.Now()) {
			if err := c.moveCron(ctx, s, 0); err != nil {
				return err
			}
		}
		listing, err = c.executeOnCron(ctx, s.cron, actor, command)
		return err
	})
	return listing, err
}

// executeOnCron leaves what follows from the command to a look, which its wake time guarantees.
func (c *Controller) executeOnCron(ctx context.Context, state *cron.State, actor string, command cron.Command) (projections.Listing, error) {
	now, expected := c.Store.Now(), state.Version
	records, err := state.Execute(now, actor, command)
	if err == nil {
		err = c.commit(ctx, cronChange(state, expected, records, now, 0))
	}
	if err != nil {
		return projections.Listing{}, err
	}
	return projections.OfCron(state, 0), nil
}

// CreateCron stores a CronWorkflow. Its ticks count from now.
func (c *Controller) CreateCron(ctx context.Context, request Request, manifest *spec.CronWorkflow) (projections.Listing, error) {
	if _, err := c.check(ctx, request, spec.ManifestOf(events.KindCron, manifest)); err != nil {
		return projections.Listing{}, err
	}
	return c.create(request, events.KindCron, manifest.Header, func(identity events.Stream, header spec.Header) (projections.Listing, error) {
		state, define := cron.New(identity), cron.Define(&spec.CronWorkflow{Header: header, Spec: manifest.Spec})
		if request.DryRun || request.Lint {
			_, err := state.Execute(c.Store.Now(), request.Actor, define)
			return projections.OfCron(state, 0), err
		}
		return c.executeOnCron(ctx, state, request.Actor, define)
	})
}

// UpdateCron stores a new version. A resourceVersion in the manifest must not be from before the last
// edit; ticks since then do not count.
func (c *Controller) UpdateCron(ctx context.Context, request Request, manifest *spec.CronWorkflow) (projections.Listing, error) {
	current, err := c.FindLive(ctx, events.KindCron, manifest.Metadata.Namespace, manifest.Metadata.Name)
	if err == nil {
		_, err = c.check(ctx, request, spec.ManifestOf(events.KindCron, manifest))
	}
	if err != nil {
		return projections.Listing{}, err
	}
	header := storedHeader(manifest.Header, events.KindCron, current.Labels[spec.LabelCreator])
	return c.CommandCron(ctx, current.Stream, request.Actor, func(state *cron.State, now time.Time) (events.Event, error) {
		if editedSince(manifest.Metadata.ResourceVersion, state.ManifestVersion) {
			return nil, ErrModified
		}
		return cron.Define(&spec.CronWorkflow{Header: header, Spec: manifest.Spec})(state, now)
	})
}
