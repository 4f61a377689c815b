//go:build cluster && soak

package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// python runs the interpreter of CLIENTS_PYTHON, which has hera, metaflow, boto3 and kubernetes.
func python(t *testing.T, folder string, variables []string, arguments ...string) string {
	t.Helper()
	require.NotEmpty(t, os.Getenv("CLIENTS_PYTHON"), "CLIENTS_PYTHON must name a Python that has the clients")
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, os.Getenv("CLIENTS_PYTHON"), arguments...)
	command.Dir, command.Env = folder, append(os.Environ(), variables...)
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%v: %s", arguments, said)
	return string(said)
}

func TestClientHera(t *testing.T) {
	f := setUp(t)
	assert.Contains(t, python(t, "", nil, "testdata/hera_client.py", f.Server.Server, f.Token, f.Namespace), "done")
}

// metaflowUser has a flow in a folder, and reaches Wakeline only through Kubernetes.
type metaflowUser struct {
	bridged
	folder    string
	variables []string
}

func startMetaflow(t *testing.T) metaflowUser {
	defineKinds(t)
	// No pod can reach a package index, so each borrows this machine's boto3.
	packages := strings.TrimSpace(python(t, "", nil, "-c", "import boto3, pathlib; print(pathlib.Path(boto3.__file__).parents[1])"))
	defaults := filepath.Join(t.TempDir(), "defaults.yaml")
	require.NoError(t, os.WriteFile(defaults, fmt.Appendf(nil, `{spec: {podSpecPatch: '{volumes: [{name: packages, hostPath: {path: %s}}],
  containers: [{name: main, volumeMounts: [{name: packages, mountPath: /usr/lib/python3/dist-packages, readOnly: true}]}]}'}}`, packages), 0o600))
	m := metaflowUser{bridged: bridged{fixture: setUp(t, "--bridge", "--workflow-defaults", defaults)}, folder: t.TempDir()}
	flow, err := os.ReadFile("testdata/squares_flow.py")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(m.folder, "flow.py"), flow, 0o600))

	shared := []string{
		"AWS_ACCESS_KEY_ID=admin", "AWS_SECRET_ACCESS_KEY=password", "AWS_DEFAULT_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_REQUEST_CHECKSUM_CALCULATION=when_required", "METAFLOW_SKIP_INSTALL_DEPENDENCIES=1",
	}
	m.kubectl(strings.Join(shared, "\n"), "create", "secret", "generic", "metaflow", "--from-env-file", "/dev/stdin")
	bucket := newTestBucket(t)
	m.variables = append([]string{
		"USER=tester", "METAFLOW_HOME=" + m.folder, "METAFLOW_DEFAULT_DATASTORE=s3", "METAFLOW_S3_ENDPOINT_URL=http://" + bucket.bucket.Endpoint,
		"METAFLOW_DATASTORE_SYSROOT_S3=s3://my-bucket/" + bucket.folder, "METAFLOW_KUBERNETES_NAMESPACE=" + m.Namespace,
		"METAFLOW_KUBERNETES_SECRETS=metaflow", "METAFLOW_KUBERNETES_CPU=0.1", "METAFLOW_KUBERNETES_MEMORY=256", "METAFLOW_KUBERNETES_DISK=100",
	}, shared...)
	return m
}

func (m metaflowUser) command(line string, variables ...string) string {
	m.T.Helper()
	arguments := append([]string{"flow.py", "--no-pylint", "argo-workflows"}, strings.Fields(line)...)
	return python(m.T, m.folder, append(variables, m.variables...), arguments...)
}

// trigger gives the name of the workflow. Metaflow's ID of the run is that after "argo-".
func (m metaflowUser) trigger(options string) string {
	found := regexp.MustCompile(`run-id argo-([\w.-]+)`).FindStringSubmatch(m.command("trigger " + options))
	require.NotNil(m.T, found)
	m.awaitMirrored(workflows, found[1])
	return found[1]
}

func TestClientMetaflow(t *testing.T) {
	m := startMetaflow(t)
	m.command("create", "SCHEDULE=* * * * *")
	m.awaitMirrored(crons, "squaresflow")
	m.Until(crons, "squaresflow", harness.Has[events.CronTickFired](1))
	m.command("create")
	m.Until(crons, "squaresflow", func(harness.History) bool {
		cron, err := m.Get(t.Context(), crons, "squaresflow")
		require.NoError(t, err)
		return strings.Contains(string(cron.Spec), `"suspend":true`)
	})

	name := m.trigger("")
	status, history := m.Finish(name)
	require.Equal(t, events.Succeeded, status.Phase, "%s\n%s", status.Message, m.logsOf(name))
	assert.Len(t, harness.Of[events.RetryScheduled](history), 1)
	m.awaitPhase(name, events.Succeeded)
	assert.Contains(t, m.command("status argo-"+name), "Succeeded")

	long := m.trigger("--pause 600")
	harness.Eventually(t, "its pod runs", func() bool {
		pods := m.pods(long)
		return len(pods) > 0 && pods[0].Status.Phase == corev1.PodRunning
	})
	m.awaitPhase(long, events.Running)
	m.command("suspend argo-" + long)
	m.Until(workflows, long, harness.Has[events.WorkflowSuspended](1))
	m.command("unsuspend argo-" + long)
	m.Until(workflows, long, harness.Has[events.WorkflowResumed](1))
	m.command("terminate argo-" + long)
	assert.Contains(t, m.awaitPhase(long, events.Failed).Status.Message, "Terminate")

	m.command("delete")
	m.Until(crons, "squaresflow", harness.Has[events.CronDeleted](1))
}

func (m metaflowUser) logsOf(workflow string) string {
	said, _ := run("", "kubectl", "--namespace", m.Namespace, "logs", "--tail", "30", "--selector", "workflows.argoproj.io/workflow="+workflow)
	return said
}
