package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// storedCommand has the verbs that templates, bindings, notifiers and crons share.
func storedCommand(kind events.Kind, name string) *cobra.Command {
	command := &cobra.Command{Use: name, Short: fmt.Sprintf("Manage %ss", kind)}
	command.AddCommand(writeCommand(kind, "create"), writeCommand(kind, "update"),
		listCommand(kind), getCommand(kind), historyCommand(kind), deleteCommand(kind), lintCommand())
	return command
}

func writeCommand(kind events.Kind, verb string) *cobra.Command {
	command := &cobra.Command{
		Use: verb + " FILE...", Short: fmt.Sprintf("%s %ss from files", capitalised(verb), kind),
		Args: cobra.MinimumNArgs(1),
	}
	return remote(command, func(ctx context.Context, s *session, paths []string) error {
		manifests, err := manifestfile.Read(s.in, paths)
		switch {
		case err != nil:
		case kind == events.KindBinding:
			// What it submits may come with it.
			err = s.checkAll(ctx, manifests, kind, events.KindTemplate, events.KindClusterTemplate)
		case kind == events.KindNotifier && verb == "update":
			err = checkEditedNotifiers(manifests)
		default:
			err = s.checkAll(ctx, manifests, kind)
		}
		for i := 0; err == nil && i < len(manifests); i++ {
			m := manifests[i]
			var object client.Object
			if verb == "create" {
				object, err = s.clientFor(m).Create(ctx, m.Kind, m.Value)
			} else {
				object, err = s.clientFor(m).Update(ctx, m.Kind, m.Header.Metadata.Name, m.Value)
			}
			err = m.Locate(err)
			if err == nil {
				err = s.show(object, func() { fmt.Fprintln(s.out, object.Metadata.Name, verb+"d") })
			}
		}
		return err
	})
}

func getCommand(kind events.Kind) *cobra.Command {
	command := &cobra.Command{Use: "get NAME", Short: fmt.Sprintf("Show a %s", kind), Args: cobra.ExactArgs(1)}
	at := momentFlag(command)
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		if !at.IsZero() {
			return s.getAt(ctx, kind, names[0], at.Moment)
		}
		if kind == events.KindWorkflow && s.format == "" {
			replica := s.Replica(names[0], "")
			err := replica.Sync(ctx)
			if err == nil {
				printWorkflow(s.out, replica.Workflow)
			}
			return err
		}
		if kind == events.KindCron && s.format == "" {
			return s.printCron(ctx, names[0])
		}
		object, err := s.Get(ctx, kind, names[0])
		s.format = cmp.Or(s.format, "yaml")
		if err != nil {
			return err
		}
		return s.show(object, nil)
	})
}

func deleteCommand(kind events.Kind) *cobra.Command {
	short := fmt.Sprintf("Delete %ss; their history stays", kind)
	return eachSelected(kind, "delete", short, "deleted", func(ctx context.Context, s *session, name string) (client.Object, error) {
		object := client.Object{Header: spec.Header{APIVersion: spec.APIVersionOf(kind), Kind: string(kind)}}
		object.Metadata.Name, object.Metadata.Namespace = name, s.Namespace
		return object, s.Delete(ctx, kind, name)
	})
}

func actionCommand(kind events.Kind, action, done, short string) *cobra.Command {
	return eachSelected(kind, action, short, done, func(ctx context.Context, s *session, name string) (client.Object, error) {
		return s.Act(ctx, kind, name, action)
	})
}

// actOnName does a command's work for one object.
type actOnName func(ctx context.Context, s *session, name string) (client.Object, error)

func eachName(verb, short, done string, act actOnName) *cobra.Command {
	command := &cobra.Command{Use: verb + " NAME...", Short: short, Args: cobra.MinimumNArgs(1)}
	return remote(command, func(ctx context.Context, s *session, names []string) error { return s.actOnEach(ctx, names, done, act) })
}

// eachSelected is eachName with --selector and --all.
func eachSelected(kind events.Kind, verb, short, done string, act actOnName) *cobra.Command {
	command := &cobra.Command{Use: verb + " NAME...", Short: short}
	chosen := addTargets(command, kind)
	return remote(command, func(ctx context.Context, s *session, named []string) error {
		names, err := chosen.resolve(ctx, s, named)
		if err != nil {
			return err
		}
		return s.actOnEach(ctx, names, done, act)
	})
}

// actOnEach goes on after a failure, and reports them all.
func (s *session) actOnEach(ctx context.Context, names []string, done string, act actOnName) error {
	var failures []error
	for _, name := range names {
		object, err := act(ctx, s, name)
		if err == nil {
			err = s.show(object, func() { fmt.Fprintln(s.out, name, done) })
		}
		failures = append(failures, err)
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}
