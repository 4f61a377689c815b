package cli

import (
	"context"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/client"
)

func cacheCommand() *cobra.Command {
	command := &cobra.Command{Use: "cache", Short: "Manage the caches of memoized steps"}
	command.AddCommand(eachName("clear", "Have the steps of these caches run again", "cleared",
		func(ctx context.Context, s *session, name string) (object client.Object, err error) {
			object.Metadata.Name, object.Metadata.Namespace = name, s.Namespace
			_, err = client.Call[struct{}](ctx, &s.Client, http.MethodDelete,
				"/api/v1/caches/"+url.PathEscape(s.Namespace)+"/"+url.PathEscape(name), nil, nil)
			return object, err
		}))
	return command
}
