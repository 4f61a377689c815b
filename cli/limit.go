package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
)

func limitCommand() *cobra.Command {
	command := &cobra.Command{Use: "limit", Short: "Manage the limits of database semaphores"}
	get := &cobra.Command{Use: "get KEY", Short: "Print a limit", Args: cobra.ExactArgs(1)}
	set := &cobra.Command{
		Use: "set KEY COUNT", Short: "Create or change a limit; those who hold the semaphore keep it",
		Args: cobra.ExactArgs(2),
	}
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
			if client.HasCode(err, wire.CodeNotFound) {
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

func (s *session) callLimit(ctx context.Context, method, key string, count int) (wire.SyncLimit, error) {
	route, body := "/api/v1/sync/"+url.PathEscape(s.Namespace), any(nil)
	if method != http.MethodPost {
		route += "/" + url.PathEscape(key)
	}
	if method == http.MethodPost || method == http.MethodPut {
		body = wire.SyncLimit{Type: json.RawMessage(wire.SyncDatabase), Key: key, Limit: count}
	}
	return client.Call[wire.SyncLimit](ctx, &s.Client, method, route, url.Values{"type": {wire.SyncDatabase}}, body)
}
