//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
	"github.com/wakeline/wakeline/tests/transcript"
)

func TestTheTutorialGoesOnOnACluster(t *testing.T) {
	f := setUp(t)
	page, err := os.ReadFile("../../docs/tutorial.md")
	require.NoError(t, err)
	local, onCluster, found := strings.Cut(strings.ReplaceAll(string(page), " default", " "+f.Namespace), "\n## On a cluster\n")
	require.True(t, found)
	terminal := transcript.NewTerminal(t, "../..", "WAKELINE_SERVER="+f.Client.Server, "WAKELINE_TOKEN="+f.Token, "WAKELINE_NAMESPACE="+f.Namespace)
	for _, step := range transcript.Read(local) {
		if step.File != "" {
			terminal.Do(step)
		}
	}
	steps := transcript.Read(onCluster)
	require.NotEmpty(t, steps)
	for _, step := range steps {
		terminal.Do(step)
	}
}

func TestTheKubectlGuidesExampleRuns(t *testing.T) {
	b := setUpBridge(t)
	page, err := os.ReadFile("../../docs/kubectl.md")
	require.NoError(t, err)
	here := strings.NewReplacer(" default", " "+b.Namespace)
	if b.instance != "" {
		here = strings.NewReplacer(" default", " "+b.Namespace, "  name: hello\n", fmt.Sprintf("  name: hello\n  labels: {%s: %s}\n", pod.LabelInstanceID, b.instance))
	}
	terminal := transcript.NewTerminal(t, "../..", "WAKELINE_SERVER="+b.Client.Server, "WAKELINE_TOKEN="+b.Token)
	steps := transcript.Read(here.Replace(string(page)))
	require.NotEmpty(t, steps)
	for _, step := range steps {
		terminal.Do(step)
	}
}

// The test cluster and its PostgreSQL stand for Compose's. Only the paths and addresses that lead to those are replaced.
func TestComposesArgumentsStartAServiceThatRunsAWorkflow(t *testing.T) {
	text, err := os.ReadFile("../../docker-compose.yml")
	require.NoError(t, err)
	var compose struct {
		Services map[string]struct {
			Command     []string          `json:"command"`
			Environment map[string]string `json:"environment"`
			Volumes     []string          `json:"volumes"`
		} `json:"services"`
	}
	require.NoError(t, yaml.Unmarshal(text, &compose))
	service := compose.Services["wakeline"]
	host, port := freeAddress(t)
	assert.Subset(t, service.Volumes, []string{"postgres-socket:/var/run/postgresql", "kubeconfig:/kube:ro"})
	assert.Contains(t, compose.Services["postgres"].Volumes, "postgres-socket:/var/run/postgresql")
	assert.Contains(t, compose.Services["k3s"].Command, "/kube/config")

	// The image makes a database of its user's name, which is the one that a URL without a name leads to.
	own := compose.Services["postgres"].Environment["POSTGRES_USER"]
	postgrestest.Exec(t, database+"postgres", "DROP DATABASE IF EXISTS "+own)
	postgrestest.Exec(t, database+"postgres", "CREATE DATABASE "+own)
	here := strings.NewReplacer(
		"/var/run/postgresql", "127.0.0.1", "/kube/config", os.Getenv("KUBECONFIG"), "172.31.46.2:2746", fmt.Sprint(host, ":", port),
	)
	for name, value := range service.Environment {
		t.Setenv(name, here.Replace(value))
	}
	t.Setenv("WAKELINE_LISTEN", fmt.Sprintf("127.0.0.1:%d,%s:%[1]d", port, host))
	server := harness.Start(t, port, "default", service.Command...)

	// An output of this size needs the callback.
	server.Apply(onePod("composed", "podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s},",
		shell("seq 5000 > /tmp/out")+", outputs: {parameters: [{name: out, globalName: out, valueFrom: {path: /tmp/out}}]}"))
	status, _ := server.Finish("composed")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.Contains(t, fmt.Sprint(status.Outputs), "4999\n5000")
	server.Until(workflows, "composed", harness.Has[events.PodDeleted](1))
}
