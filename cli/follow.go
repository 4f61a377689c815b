package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// following says what is shown while a workflow runs.
type following struct{ steps, logs, howToResume bool }

// follow waits for a workflow's end, shows it, and gives errReported unless it succeeded.
func (s *session) follow(ctx context.Context, name, uid string, show following) error {
	replica := s.Replica(name, uid)
	// With a format, standard output is for the result alone.
	view := newLiveView(map[bool]io.Writer{true: s.out, false: s.err}[s.format == ""], replica, show.steps)
	if show.howToResume {
		view.hint = fmt.Sprintf("To go on: wakeline resume %s --namespace %s --server %s", name, s.Namespace, s.Server)
	}
	if err := replica.Sync(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var logging, drawing sync.WaitGroup
	if stream := replica.Stream; show.logs {
		logging.Go(func() { s.feedLogs(ctx, stream, view) })
	}
	drawing.Go(func() { view.redrawEvery(ctx, 100*time.Millisecond) })
	var err error
	for err == nil && !replica.Finished() {
		err = replica.Await(ctx)
	}
	if err == nil {
		logging.Wait()
	}
	cancel()
	logging.Wait()
	drawing.Wait()
	view.finish()
	if err != nil {
		return err
	}
	return s.showResult(ctx, replica)
}

func (s *session) feedLogs(ctx context.Context, stream events.Stream, view *liveView) {
	query := url.Values{"uid": {stream.UID}, "logOptions.follow": {"true"}}
	err := client.Stream(ctx, &s.Client, s.Route(events.KindWorkflow, stream.Name, "log"), query, view.addLog)
	if err != nil && ctx.Err() == nil {
		fmt.Fprintln(s.err, "wakeline: the steps' output is cut short:", err)
	}
}

func (s *session) showResult(ctx context.Context, replica *client.Replica) (err error) {
	var object client.Object
	if s.format != "" {
		route := s.Route(events.KindWorkflow, replica.Stream.Name)
		object, err = client.Call[client.Object](context.WithoutCancel(ctx), &s.Client, http.MethodGet, route,
			url.Values{"uid": {replica.Stream.UID}}, nil)
	}
	if err == nil {
		err = s.show(object, func() {
			if s.artifactFolder != "" {
				printArtifacts(s.out, replica.Workflow, filepath.Join(s.artifactFolder, replica.Stream.Namespace))
			}
			for _, output := range replica.Outputs {
				fmt.Fprintf(s.out, "Output %s = %s\n", output.Name, printable(cut(output.Value, 200)))
			}
			took := elapsed(cmp.Or(replica.StartedAt, replica.CreatedAt), replica.FinishedAt, 100*time.Millisecond)
			why := blame(projections.FailedStepOf(replica.Workflow), replica.Message)
			result := fmt.Sprintf("%s %s in %s: %s", replica.Stream.Name, replica.Phase, took, printable(why))
			fmt.Fprintln(s.out, strings.TrimSuffix(result, ": "))
		})
	}
	if replica.Phase != events.Succeeded {
		return cmp.Or(err, errReported)
	}
	return err
}

func watchCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "watch NAME", Short: "Show a workflow's steps live, and exit with its result", Args: cobra.ExactArgs(1),
	}
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		return s.follow(ctx, names[0], "", following{steps: true})
	})
}
