//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/tests/harness"
)

const withOutput = ", outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}"

// The step never exits, so only an announcement can end it.
func TestASuccessIsTakenFromThePodAlone(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "", shell(awaitsGo)+withOutput))
	f.Until(workflows, "job", harness.Has[events.PodRunning](1))
	variables := f.pods("job")[0].Spec.Containers[0].Env
	carrier := variables[slices.IndexFunc(variables, func(v corev1.EnvVar) bool { return v.Name == protocol.InstructionsVariable })]
	var instructions protocol.Instructions
	require.NoError(t, json.Unmarshal([]byte(carrier.Value), &instructions))
	route, err := url.Parse(instructions.UploadURL + protocol.SuccessRoute)
	require.NoError(t, err)
	body, err := json.Marshal(protocol.Success{Message: protocol.Report{Parameters: map[string]string{"out": "announced"}}.Framed()})
	require.NoError(t, err)

	refused, _ := f.Send(http.MethodPost, route.Path, "application/json", string(body))
	assert.Equal(t, http.StatusUnauthorized, refused.Status)
	passedOver, _ := f.As(instructions.Token, f.Namespace).Send(http.MethodPost, route.Path, "application/json", string(body))
	assert.Equal(t, http.StatusOK, passedOver.Status)
	assert.Equal(t, events.Running, f.Status("job").Phase)

	f.kubectl("", "exec", "job", "--", "curl", "-sf", "-H", "Authorization: Bearer "+instructions.Token, "-d", string(body), route.String())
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
		if f.Until(workflows, name, harness.Finished); settings != "" {
			f.Until(workflows, name, harness.Has[events.PodDeleted](1))
		}
		_, log := f.Send(http.MethodGet, f.Route(workflows, name, "log"), "", "")
		assert.Contains(t, log, `"content":"ran"`, settings)
	}
}
