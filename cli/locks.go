package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func locksCommand() *cobra.Command {
	var everywhere bool
	command := &cobra.Command{Use: "locks", Short: "List the mutexes and semaphores in use, with their holders and queues", Args: cobra.NoArgs}
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list every namespace, and the limit of --parallelism")
	return remote(command, func(ctx context.Context, s *session, _ []string) error {
		if everywhere {
			s.Namespace = ""
		}
		list, err := client.Call[api.List[projections.Object[projections.LockStatus]]](ctx, &s.Client, http.MethodGet, s.Route(events.KindLock), nil, nil)
		if err != nil {
			return err
		}
		locks := []projections.LockStatus{}
		for _, item := range list.Items {
			locks = append(locks, item.Status)
		}
		slices.SortFunc(locks, func(a, b projections.LockStatus) int { return cmp.Compare(a.Name, b.Name) })
		return s.show(locks, func() {
			rows := [][]string{{"LOCK", "HELD", "CLAIM", "BY", "FOR"}}
			for _, status := range locks {
				if s.format == "name" {
					fmt.Fprintln(s.out, printable(status.Name))
				}
				rows = append(rows, lockRows(status)...)
			}
			if s.format != "name" {
				printTable(s.out, rows)
			}
		})
	})
}

func lockRows(status projections.LockStatus) (rows [][]string) {
	add := func(claims []projections.LockClaim, total int, role func(place int) string) {
		for i, claim := range claims {
			rows = append(rows, []string{"", "", role(i + 1), claim.Holder, age(claim.Since)})
		}
		if more := total - len(claims); more > 0 {
			rows = append(rows, []string{"", "", "", fmt.Sprintf("and %d more", more), ""})
		}
	}
	add(status.Holders, status.Holding, func(int) string { return "holds" })
	add(status.Queue, status.Waiting, func(place int) string { return fmt.Sprintf("waits #%d", place) })
	if status.Problem != "" || len(rows) == 0 {
		rows = append(rows, []string{"", "", "", status.Problem, ""})
	}
	limit := "?"
	if status.Limit != nil {
		limit = strconv.Itoa(*status.Limit)
	}
	rows[0][0], rows[0][1] = status.Name, fmt.Sprintf("%d/%s", status.Holding, limit)
	return rows
}

func limitCommand() *cobra.Command {
	command := &cobra.Command{Use: "limit", Short: "Manage the limits of database semaphores"}
	get := &cobra.Command{Use: "get KEY", Short: "Print a limit", Args: cobra.ExactArgs(1)}
	set := &cobra.Command{Use: "set KEY COUNT", Short: "Create or change a limit; those who hold the semaphore keep it", Args: cobra.ExactArgs(2)}
	remove := &cobra.Command{Use: "delete KEY", Short: "Remove a limit", Args: cobra.ExactArgs(1)}
	command.AddCommand(
		remote(get, func(ctx context.Context, s *session, keys []string) error {
			limit, err := s.callLimit(ctx, http.MethodGet, keys[0], 0)
			if err != nil {
				return err
			}
			return s.show(limit, func() { fmt.Fprintln(s.out, limit.Limit) })
		}),
		remote(set, func(ctx context.Context, s *session, arguments []string) error {
			count, err := strconv.Atoi(arguments[1])
			if err != nil {
				return fmt.Errorf("COUNT: %q is not a whole number", arguments[1])
			}
			limit, err := s.callLimit(ctx, http.MethodPut, arguments[0], count)
			if client.HasCode(err, api.CodeNotFound) {
				limit, err = s.callLimit(ctx, http.MethodPost, arguments[0], count)
			}
			if err != nil {
				return err
			}
			return s.show(limit, func() { fmt.Fprintln(s.out, limit.Key, "set to", limit.Limit) })
		}),
		remote(remove, func(ctx context.Context, s *session, keys []string) error {
			if _, err := s.callLimit(ctx, http.MethodDelete, keys[0], 0); err != nil {
				return err
			}
			return s.show(struct{}{}, func() { fmt.Fprintln(s.out, keys[0], "deleted") })
		}))
	return command
}

func (s *session) callLimit(ctx context.Context, method, key string, count int) (api.SyncLimit, error) {
	route, body := "/api/v1/sync/"+url.PathEscape(s.Namespace), any(nil)
	if method != http.MethodPost {
		route += "/" + url.PathEscape(key)
	}
	if method == http.MethodPost || method == http.MethodPut {
		body = api.SyncLimit{Type: json.RawMessage(api.SyncDatabase), Key: key, Limit: count}
	}
	return client.Call[api.SyncLimit](ctx, &s.Client, method, route, url.Values{"type": {api.SyncDatabase}}, body)
}

func cacheCommand() *cobra.Command {
	command := &cobra.Command{Use: "cache", Short: "Manage the caches of memoized steps"}
	command.AddCommand(eachName("clear", "Have the steps of these caches run again", "cleared",
		func(ctx context.Context, s *session, name string) (object client.Object, err error) {
			object.Metadata.Name, object.Metadata.Namespace = name, s.Namespace
			_, err = client.Call[struct{}](ctx, &s.Client, http.MethodDelete, "/api/v1/caches/"+url.PathEscape(s.Namespace)+"/"+url.PathEscape(name), nil, nil)
			return object, err
		}))
	return command
}
