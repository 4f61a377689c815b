package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func locksCommand() *cobra.Command {
	var everywhere bool
	command := &cobra.Command{
		Use: "locks", Short: "List the mutexes and semaphores in use, with their holders and queues", Args: cobra.NoArgs,
	}
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false,
		"list every namespace, and the limit of --parallelism")
	return remote(command, func(ctx context.Context, s *session, _ []string) error {
		if everywhere {
			s.Namespace = ""
		}
		list, err := client.Call[wire.List[projections.Object[projections.LockStatus]]](ctx, &s.Client, http.MethodGet,
			s.Route(events.KindLock), nil, nil)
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
	add := func(claims []projections.LockRequest, total int, role func(place int) string) {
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
