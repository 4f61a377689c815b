//go:build cluster

package cluster

import (
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestLogsOutlivePodGCATTLAndACrash(t *testing.T) {
	f := setUp(t)
	step := shell("echo one; echo two; echo three")
	f.Apply(onePod("collected", "podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s},", step))
	f.Apply(onePod("expired", "ttlStrategy: {secondsAfterCompletion: 0},", step))
	f.Apply(onePod("kept", "", step))
	f.Until(workflows, "expired", harness.Has[events.PodCreated](1))
	f.Kill()
	f.Restart()
	f.Finish("kept")
	for _, name := range []string{"collected", "expired"} {
		f.Until(workflows, name, harness.Has[events.PodDeleted](1))
		harness.Eventually(t, "the pod has gone", func() bool { return len(f.pods(name)) == 0 })
	}
	f.Kill()
	f.Restart()
	for _, name := range []string{"kept", "collected", "expired"} {
		var lines []string
		query := url.Values{"logOptions.tailLines": {"2"}, "logOptions.limitBytes": {"7"}}
		require.NoError(t, client.Stream(t.Context(), f.Client, f.Route(workflows, name, "log"), query, func(entry wire.LogEntry) error {
			lines = append(lines, entry.Content)
			return nil
		}))
		assert.Equal(t, []string{"two", "thr"}, lines, name)
		if program := os.Getenv("ARGO_CLI"); program != "" {
			argo := exec.Command(program, "logs", name, "--follow", "--no-color", "--argo-http1", "--secure=false",
				"--namespace", f.Namespace, "--argo-server", strings.TrimPrefix(f.Client.Server, "http://"))
			argo.Env = []string{"ARGO_TOKEN=Bearer " + f.Token}
			said, err := argo.Output()
			require.NoError(t, err)
			assert.Equal(t, "one\ntwo\nthree\n", strings.ReplaceAll(string(said), name+": ", ""))
		}
	}
}
