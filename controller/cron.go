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

// Crons stores CronWorkflows, and starts their runs.
type Crons struct {
	store     Store
	turns     *turns
	committer *committer
	catalog   *Catalog
	admission *admission
	workflows *Workflows
}

// Create stores a CronWorkflow. Its ticks count from now.
func (c *Crons) Create(ctx context.Context, request Request, manifest *spec.CronWorkflow) (projections.Listing, error) {
	if _, err := c.catalog.check(ctx, request, spec.ManifestOf(events.KindCron, manifest)); err != nil {
		return projections.Listing{}, err
	}
	store := func(identity events.Stream, header spec.Header) (projections.Listing, error) {
		state, define := cron.New(identity), cron.Define(&spec.CronWorkflow{Header: header, Spec: manifest.Spec})
		if request.DryRun || request.Lint {
			_, err := state.Execute(c.store.Now(), request.Actor, define)
			return projections.OfCron(state, 0), err
		}
		return c.execute(ctx, state, request.Actor, define)
	}
	return c.admission.create(request, events.KindCron, manifest.Header, store)
}

// Update stores a new version. A resourceVersion in the manifest must not be from before the last
// edit; ticks since then do not count.
func (c *Crons) Update(ctx context.Context, request Request, manifest *spec.CronWorkflow) (projections.Listing, error) {
	current, err := c.catalog.FindLive(ctx, events.KindCron, manifest.Metadata.Namespace, manifest.Metadata.Name)
	if err != nil {
		return projections.Listing{}, err
	}
	if _, err := c.catalog.check(ctx, request, spec.ManifestOf(events.KindCron, manifest)); err != nil {
		return projections.Listing{}, err
	}
	header := storedHeader(manifest.Header, events.KindCron, current.Labels[spec.LabelCreator])
	return c.Command(ctx, current.Stream, request.Actor, func(state *cron.State, now time.Time) (events.Event, error) {
		if !state.Live {
			return nil, ErrNotFound
		}
		if editedSince(manifest.Metadata.ResourceVersion, state.ManifestVersion) {
			return nil, ErrModified
		}
		return cron.Define(&spec.CronWorkflow{Header: header, Spec: manifest.Spec})(state, now)
	})
}

// Command executes a user's command, and returns the cron's listing once that is committed.
func (c *Crons) Command(
	ctx context.Context, identity events.Stream, actor string, command cron.Command,
) (listing projections.Listing, err error) {
	err = c.turns.command(ctx, identity, func(s *stream) error {
		// What fell due under the old schedule is settled under it.
		for s.cron.Halted == "" && s.cron.HasDueTick(c.store.Now()) {
			if err := c.reconcile(ctx, s.cron); err != nil {
				return err
			}
		}
		listing, err = c.execute(ctx, s.cron, actor, command)
		return err
	})
	return listing, err
}

// execute leaves what follows from the command to a reconcile, which its wake time guarantees.
func (c *Crons) execute(
	ctx context.Context, state *cron.State, actor string, command cron.Command,
) (projections.Listing, error) {
	now, expected := c.store.Now(), state.Version
	state.Writable = c.store.Level()
	records, err := state.Execute(now, actor, command)
	if err != nil {
		return projections.Listing{}, err
	}
	if err := c.committer.commit(ctx, cronChange(state, expected, records, now, 0)); err != nil {
		return projections.Listing{}, err
	}
	return projections.OfCron(state, 0), nil
}

// reconcile settles the ticks that have passed and starts at most one run, in one transaction.
func (c *Crons) reconcile(ctx context.Context, state *cron.State) error {
	head, err := readHead(ctx, c.store, state.Stream.UID)
	if err != nil {
		return err
	}
	notices, err := c.store.Notices(ctx, state.Stream.UID, noticesPerTurn)
	if err != nil {
		return err
	}
	now := c.store.Now()
	runs, err := runStatuses(ctx, c.store, state.RunsToCheck(now, head.NudgedBy))
	if err != nil {
		return fmt.Errorf("check its runs: %w", err)
	}
	expected := state.Version
	state.Writable = c.store.Level()
	records := state.Decide(now, runs)
	released, err := awaitedCrons{c.store}.release(ctx, state, now)
	if err != nil {
		return fmt.Errorf("check the crons that it waits for: %w", err)
	}
	records = append(records, released...)
	var run *opening
	if tick, due := state.Due(now); due {
		launch := cron.Launch{Tick: tick}
		run, err = c.prepareRun(ctx, state, &launch, now)
		if err != nil {
			return fmt.Errorf("prepare a run: %w", err)
		}
		records = append(records, state.Settle(now, launch)...)
	}
	change := cronChange(state, expected, records, state.NextWake(now), head.Nudges)
	change.Heard = notices
	if run == nil {
		err = c.committer.commit(ctx, change)
	} else {
		err = c.workflows.start(ctx, *run, change)
	}
	if errors.Is(err, ErrExists) {
		return ErrConflict // The run's name was taken a moment ago. The next reconcile will see by what.
	} else if err != nil {
		return fmt.Errorf("append: %w", err)
	}
	return c.endUnwantedRuns(ctx, state)
}

func cronChange(state *cron.State, expected int, records []events.Record, wakeAt time.Time, nudges int) Change {
	change := Change{
		Stream: state.Stream, Expected: expected, Tip: &state.Tip, Records: records, WakeAt: wakeAt, Nudges: nudges,
	}
	if len(records) > 0 {
		change.Listing = projections.OfCron(state, expected)
	}
	return change
}

func runStatuses(ctx context.Context, store Store, uids []string) (map[string]cron.RunStatus, error) {
	heads, err := store.Heads(ctx, uids...)
	runs := make(map[string]cron.RunStatus, len(heads))
	for _, head := range heads {
		runs[head.Stream.UID] = cron.RunStatus{Phase: head.Phase, FinishedAt: head.FinishedAt, Live: head.Live}
	}
	return runs, err
}

// prepareRun gives the tick's workflow, or else says in launch why there is none.
func (c *Crons) prepareRun(ctx context.Context, state *cron.State, launch *cron.Launch, now time.Time) (*opening, error) {
	identity := runStream(state, state.RunFor(launch.Tick))
	holder, err := c.store.Find(ctx, identity.Kind, identity.Namespace, identity.Name, false)
	switch {
	case errors.Is(err, ErrNotFound):
	case err != nil:
		return nil, err
	case holder.Live && holder.Stream.UID != identity.UID:
		launch.Error = fmt.Sprintf("another workflow is named %s", identity.Name)
		return nil, nil
	default:
		_, err := readHead(ctx, c.store, identity.UID)
		if !errors.Is(err, ErrNotFound) {
			launch.AlreadyRan = err == nil
			return nil, err
		}
	}
	manifest := cron.WorkflowOf(state.Manifest, launch.Tick.ScheduledTime)
	manifest.Metadata.Name = identity.Name
	manifest.Header = storedHeader(manifest.Header, events.KindWorkflow, manifest.Metadata.Labels[spec.LabelCreator])
	pins, err := c.catalog.pin(ctx, identity.Namespace, &manifest.Spec)
	if err != nil {
		return nil, err
	}
	run, err := c.admitRun(ctx, state, launch.Tick, manifest, pins, now)
	if err != nil {
		launch.Error = err.Error()
		return nil, nil //nolint:nilerr // It is the tick's outcome, and is recorded.
	}
	return &run, nil
}

// admitRun depends on no read, so its error is the run's own.
func (c *Crons) admitRun(
	ctx context.Context, state *cron.State, tick events.Tick, manifest *spec.Workflow, pins spec.Pins, now time.Time,
) (opening, error) {
	if err := spec.ValidateWorkflow(manifest, pins.Library).Err(); err != nil {
		return opening{}, err
	}
	admitted, err := c.admission.admit(*manifest, pins)
	if err != nil {
		return opening{}, err
	}
	admitted.Cron, admitted.After = state.Stream.UID, state.After(tick)
	state.SetDue(&admitted, tick, now)
	identity := runStream(state, state.RunFor(tick))
	return c.admission.open(ctx, identity, now, workflow.Submit{Actor: state.Actor(), Event: admitted})
}

func runStream(state *cron.State, run events.Run) events.Stream {
	return events.Stream{UID: run.UID, Kind: events.KindWorkflow, Namespace: state.Stream.Namespace, Name: run.Name}
}

// endUnwantedRuns terminates and deletes the runs that the cron no longer wants. Each nudges it when it has.
func (c *Crons) endUnwantedRuns(ctx context.Context, state *cron.State) error {
	for _, run := range state.ToTerminate() {
		shutdown := workflow.Shutdown{Actor: state.Actor(), Strategy: spec.ShutdownTerminate}
		if err := c.commandRun(ctx, runStream(state, run), shutdown); err != nil {
			return fmt.Errorf("terminate run %s: %w", run.Name, err)
		}
	}
	unwanted := state.ToDelete()
	var uids []string
	for _, run := range unwanted {
		uids = append(uids, run.UID)
	}
	runs, err := runStatuses(ctx, c.store, uids)
	if err != nil {
		return fmt.Errorf("check the runs to delete: %w", err)
	}
	for _, run := range unwanted {
		if !runs[run.UID].Live {
			continue
		}
		deletion := workflow.Delete{Actor: state.Actor(), OnlyFinished: state.Live}
		if err := c.commandRun(ctx, runStream(state, run), deletion); err != nil {
			return fmt.Errorf("delete run %s: %w", run.Name, err)
		}
	}
	return nil
}

// commandRun has nothing to do for a run that has just been purged.
func (c *Crons) commandRun(ctx context.Context, run events.Stream, input workflow.Input) error {
	_, err := c.workflows.Command(ctx, run, input)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (c *Crons) halt(ctx context.Context, state *cron.State, head Head, reason string) error {
	// It would be due at every poll for as long as it had one. Its next try looks at the other crons anyway.
	notices, err := c.store.Notices(ctx, state.Stream.UID, noticesPerTurn)
	if err != nil {
		return err
	}
	now, expected := c.store.Now(), state.Version
	records, _ := state.Execute(now, events.ActorController, cron.Halt(reason)) // Halting cannot be refused.
	change := cronChange(state, expected, records, now.Add(time.Minute), head.Nudges)
	change.Heard = notices
	return c.committer.commit(ctx, change)
}
