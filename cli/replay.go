package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/replay"
)

// moment is the value of --at.
type moment struct{ projections.Moment }

func (m *moment) Set(text string) (err error) {
	m.Moment, err = projections.ParseMoment(text)
	return err
}

func (m *moment) Type() string { return "version|time" }

func momentFlag(command *cobra.Command) *moment {
	at := &moment{}
	command.Flags().Var(at, "at", "show it as it stood after this version of its history, or at this time (RFC 3339)")
	return at
}

func (s *session) getAt(ctx context.Context, kind events.Kind, name string, at projections.Moment) error {
	if kind == events.KindWorkflow && s.format == "" {
		run, err := s.foldRemote(ctx, wire.RunRef{Namespace: s.Namespace, Name: name}, at)
		if err == nil {
			printRun(s.out, run, at)
		}
		return err
	}
	object, err := s.GetAt(ctx, kind, name, at)
	s.format = cmp.Or(s.format, "yaml")
	if err != nil {
		return err
	}
	return s.show(object, nil)
}

func (s *session) foldRemote(ctx context.Context, run wire.RunRef, at projections.Moment) (*projections.Run, error) {
	file, err := s.Export(ctx, run, at.Time)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	reader, err := replay.NewReader(file)
	if err != nil {
		return nil, err
	}
	return reader.Fold(at)
}

func foldFile(path string, at projections.Moment) (*projections.Run, error) {
	return replay.ReadFile(path, func(file *replay.Reader) (*projections.Run, error) { return file.Fold(at) })
}

// printRun shows a workflow as it stood at the moment that it was folded to.
func printRun(out io.Writer, run *projections.Run, at projections.Moment) {
	now := cmp.Or(at.Time, run.UpdatedAt)
	fmt.Fprintf(out, "As of version %d, at %s\n\n", run.Version, now.Local().Format(time.RFC3339Nano))
	withClockStopped(run, now, func() { printWorkflow(out, run.Workflow) })
}

// withClockStopped has the durations of what is unfinished counted to then, and not to the present.
func withClockStopped(run *projections.Run, then time.Time, show func()) {
	var stopped []*time.Time
	stop := func(finishedAt *time.Time) {
		if finishedAt.IsZero() {
			*finishedAt, stopped = then, append(stopped, finishedAt)
		}
	}
	stop(&run.FinishedAt)
	for _, n := range run.Nodes {
		stop(&n.FinishedAt)
	}
	show()
	for _, finishedAt := range stopped {
		*finishedAt = time.Time{}
	}
}

func replayCommand() *cobra.Command {
	var check, trees bool
	s := &session{}
	command := &cobra.Command{
		Use: "replay FILE...", Short: "Step through an exported run, or check runs against this release's rules",
		Args: cobra.MinimumNArgs(1),
		Long: "Replay needs no server. On a terminal it steps through the run as you ask; otherwise it prints each event, and the tree at the end.\n\n" +
			"With --check it takes files and folders, feeds each run's inputs to this release's rules, and shows the first decision that differs.",
	}
	at := momentFlag(command)
	command.Flags().BoolVar(&check, "check", false, "exit with 1 if any decision differs")
	command.Flags().BoolVar(&trees, "trees", false, "print the tree after each event, without asking")
	command.Flags().StringVarP(&s.format, "output", "o", "", "json or yaml, in place of text")
	command.MarkFlagsMutuallyExclusive("check", "at", "trees")
	command.RunE = func(command *cobra.Command, paths []string) error {
		ctx := command.Context()
		switch err := s.begin(command); {
		case err != nil:
			return err
		case check:
			return s.checkFiles(ctx, paths)
		case len(paths) > 1:
			return errors.New("only --check takes several files")
		case s.format != "" || !at.IsZero():
			run, err := foldFile(paths[0], at.Moment)
			if err != nil {
				return err
			} else if s.format == "" {
				printRun(s.out, run, at.Moment)
				return nil
			}
			return s.show(projections.WholeHistory(run.Workflow), func() {})
		}
		if keys, isFile := s.in.(*os.File); isFile && !trees && terminalOf(keys) != nil && terminalOf(s.out) != nil {
			return s.stepByHand(ctx, paths[0])
		}
		return s.stepThrough(ctx, paths[0], trees)
	}
	return command
}
