package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// listing is the flags of list.
type listing struct {
	everywhere, archived bool
	selector, phases     string
	limit                int
	since                longDuration
}

func listCommand(kind events.Kind) *cobra.Command {
	var l listing
	command := &cobra.Command{Use: "list", Short: fmt.Sprintf("List live %ss", kind), Args: cobra.NoArgs}
	flags := command.Flags()
	flags.BoolVarP(&l.everywhere, "all-namespaces", "A", false, "list every namespace")
	flags.StringVarP(&l.selector, "selector", "l", "", "list only what has these labels, as in kubectl")
	flags.IntVar(&l.limit, "limit", 0, "list only this many of the newest")
	if kind == events.KindWorkflow {
		flags.StringVar(&l.phases, "status", "", "list only these phases, as in Running,Failed")
		flags.Var(&l.since, "since", "list only those that were submitted within this time, such as 12h or 7d")
		flags.BoolVar(&l.archived, "archived", false, "list all that have finished, also those that have expired or been deleted")
		ignoreEnvironment(flags, "since") // WAKELINE_SINCE is the audit's, and may be a date.
	}
	return remote(command, func(ctx context.Context, s *session, _ []string) error {
		if l.everywhere {
			s.Namespace = ""
		}
		route, query := s.Route(kind), l.query()
		if kind == events.KindWorkflow {
			dropped := "-items.status." + strings.Join(projections.FoldedFields, ",items.status.")
			if s.format != "json" && s.format != "yaml" {
				dropped += ",items.spec,items.metadata.annotations,items.metadata.generateName"
			}
			query.Set("fields", dropped)
		}
		if l.archived {
			route = wire.ArchiveRoute
			query.Set("namespace", s.Namespace)
		}
		list, err := client.Call[wire.List[client.Object]](ctx, &s.Client, http.MethodGet, route, query, nil)
		if err != nil {
			return err
		}
		return s.show(list.Items, func() { s.printList(kind, list.Items, l.everywhere) })
	})
}

func (l listing) query() url.Values {
	selector := l.selector
	if l.phases != "" {
		selector = strings.TrimPrefix(fmt.Sprintf("%s,%s in (%s)", selector, spec.LabelPhase, l.phases), ",")
	}
	query := url.Values{"listOptions.labelSelector": {selector}, "listOptions.limit": {strconv.Itoa(l.limit)}}
	if l.since > 0 {
		query.Set("createdAfter", time.Now().Add(-time.Duration(l.since)).UTC().Format(time.RFC3339))
	}
	return query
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
