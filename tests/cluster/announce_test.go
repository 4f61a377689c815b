//go:build cluster

package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/tests/harness"
)

const withOutput = ", outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}"

// The step never exits, so only a call to Wakeline can give it outputs or end it.
func TestOutputsAreTakenFromThePodAlone(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "", shell(awaitsGo)+withOutput))
	before := f.Until(workflows, "job", harness.Has[events.PodRunning](1))
	readable := f.pods("job")[0]
	variables := pod.MainOf(&readable.Spec).Env
	carrier := variables[slices.IndexFunc(variables, func(v corev1.EnvVar) bool { return v.Name == protocol.InstructionsVariable })]
	var instructions protocol.Instructions
	require.NoError(t, json.Unmarshal([]byte(carrier.Value), &instructions))
	report := protocol.Report{Parameters: map[string]string{"out": "announced"}}
	upload, err := json.Marshal(report)
	require.NoError(t, err)
	success, err := json.Marshal(protocol.Success{Message: report.Framed()})
	require.NoError(t, err)

	fingerprint := readable.Status.InitContainerStatuses[0].State.Terminated.Message
	for url, body := range map[string][]byte{instructions.UploadURL: upload, instructions.UploadURL + protocol.SuccessRoute: success} {
		for _, guess := range []string{"", fingerprint} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
			require.NoError(t, err)
			request.Header = http.Header{"Authorization": {"Bearer " + instructions.Token}, protocol.KeyHeader: {guess}}
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, http.StatusUnauthorized, response.StatusCode)
		}
	}
	assert.Len(t, f.Until(workflows, "job", harness.Has[events.PodRunning](1)), len(before))

	f.kubectl("", "exec", "job", "--", "sh", "-c", `curl -sf -H "$0: $(cat $1)" -H "Authorization: Bearer $2" -d "$3" "$4"`,
		protocol.KeyHeader, protocol.KeyPath, instructions.Token, string(success), instructions.UploadURL+protocol.SuccessRoute)
	status := f.Status("job")
	assert.Equal(t, events.Succeeded, status.Phase)
	assert.Equal(t, "announced", harness.Node(t, status, "job").Outputs.Parameters[0].Value)
}

// A short step has ended before the kubelet has seen it start, and until then the kubelet refuses its log.
func TestAnAnnouncedStepsLogIsThereAtOnce(t *testing.T) {
	f := setUp(t)
	for i, settings := range []string{"", "podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s},", "ttlStrategy: {secondsAfterCompletion: 0},"} {
		name := fmt.Sprint("job-", i)
		f.Apply(onePod(name, settings, shell("echo ran | tee /tmp/out")+withOutput))
		f.Until(workflows, name, harness.Finished)
		if settings != "" {
			f.Until(workflows, name, harness.Has[events.PodDeleted](1))
		}
		_, log := f.Send(http.MethodGet, f.Route(workflows, name, "log"), "", "")
		assert.Contains(t, log, `"content":"ran"`, settings)
	}
}
