package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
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

func listCommand(kind events.Kind) *cobra.Command {
	var everywhere bool
	var selector, phases string
	var limit int
	command := &cobra.Command{Use: "list", Short: fmt.Sprintf("List live %ss", kind), Args: cobra.NoArgs}
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list every namespace")
	command.Flags().StringVarP(&selector, "selector", "l", "", "list only what has these labels, as in kubectl")
	command.Flags().IntVar(&limit, "limit", 0, "list only this many of the newest")
	if kind == events.KindWorkflow {
		command.Flags().StringVar(&phases, "status", "", "list only these phases, as in Running,Failed")
	}
	return remote(command, func(ctx context.Context, s *session, _ []string) error {
		if everywhere {
			s.Namespace = ""
		}
		if phases != "" {
			selector = strings.TrimPrefix(fmt.Sprintf("%s,%s in (%s)", selector, spec.LabelPhase, phases), ",")
		}
		query := url.Values{"listOptions.labelSelector": {selector}, "listOptions.limit": {strconv.Itoa(limit)}}
		if kind == events.KindWorkflow {
			dropped := "-items.status." + strings.Join(projections.FoldedFields, ",items.status.")
			if s.format != "json" && s.format != "yaml" {
				dropped += ",items.spec,items.metadata.annotations,items.metadata.generateName"
			}
			query.Set("fields", dropped)
		}
		list, err := s.List(ctx, kind, query)
		if err != nil {
			return err
		}
		return s.show(list.Items, func() { s.printList(kind, list.Items, everywhere) })
	})
}

func (s *session) printList(kind events.Kind, objects []client.Object, withNamespace bool) {
	headings := map[events.Kind][]string{
		events.KindWorkflow: {"STATUS", "PROGRESS", "DURATION", "MESSAGE"},
		events.KindCron:     {"SCHEDULES", "STATUS", "ACTIVE", "LAST RUN", "MESSAGE"},
		events.KindNotifier: notifierHeadings,
	}[kind]
	if headings == nil {
		headings = []string{"VERSION"}
	}
	rows := [][]string{append([]string{"NAMESPACE", "NAME", "AGE"}, headings...)}
	for _, object := range objects {
		meta := object.Metadata
		rows = append(rows, append([]string{meta.Namespace, meta.Name, age(meta.CreationTimestamp.Time)},
			columnsOf(kind, object)...))
	}
	for i, row := range rows {
		if s.format == "name" && i > 0 {
			fmt.Fprintln(s.out, row[1])
		} else if !withNamespace {
			rows[i] = row[1:]
		}
	}
	if s.format != "name" {
		printTable(s.out, rows)
	}
}

// columnsOf shows what it can of an object: one that a newer server wrote may not decode whole.
func columnsOf(kind events.Kind, object client.Object) []string {
	switch kind {
	case events.KindWorkflow:
		var status projections.ListedStatus
		_ = json.Unmarshal(object.Status, &status)
		return []string{
			string(status.Phase), status.Progress, elapsed(status.StartedAt.Time, status.FinishedAt.Time, time.Second),
			listedMessage(status),
		}
	case events.KindCron:
		var declared spec.CronSpec
		var status projections.CronStatus
		_, _ = json.Unmarshal(object.Spec, &declared), json.Unmarshal(object.Status, &status)
		if declared.Suspend {
			status.Phase = "Suspended"
		}
		schedules := strings.TrimSpace(strings.Join(declared.Schedules, ", ") + " " + declared.Timezone)
		active := strconv.Itoa(len(status.Active) + status.MoreActive)
		trouble := cmp.Or(status.Trouble, status.Concern, &explain.Trouble{})
		return []string{schedules, status.Phase, active, age(status.LastScheduledTime.Time), trouble.Reason}
	case events.KindNotifier:
		return notifierColumns(object)
	}
	return []string{object.Metadata.ResourceVersion}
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
	return eachName("delete", short, "deleted", func(ctx context.Context, s *session, name string) (client.Object, error) {
		object := client.Object{Header: spec.Header{APIVersion: spec.APIVersionOf(kind), Kind: string(kind)}}
		object.Metadata.Name, object.Metadata.Namespace = name, s.Namespace
		return object, s.Delete(ctx, kind, name)
	})
}

func actionCommand(kind events.Kind, action, done, short string) *cobra.Command {
	return eachName(action, short, done, func(ctx context.Context, s *session, name string) (client.Object, error) {
		return s.Act(ctx, kind, name, action)
	})
}

// eachName goes on after a failure, and reports them all.
func eachName(verb, short, done string, do func(context.Context, *session, string) (client.Object, error)) *cobra.Command {
	command := &cobra.Command{Use: verb + " NAME...", Short: short, Args: cobra.MinimumNArgs(1)}
	return remote(command, func(ctx context.Context, s *session, names []string) (failures error) {
		for _, name := range names {
			object, err := do(ctx, s, name)
			if err == nil {
				err = s.show(object, func() { fmt.Fprintln(s.out, name, done) })
			}
			failures = errors.Join(failures, err)
		}
		return failures
	})
}
