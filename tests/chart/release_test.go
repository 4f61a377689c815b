//go:build cluster

package chart

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/tests/harness"
)

const (
	chartFolder = "../../deploy/helm/wakeline"
	// builtImages are never pulled, since the test cluster's registry answers to any name.
	builtImages = "image.registry=chart.test,image.tag=built,image.pullPolicy=Never"
	// headless is for the test cluster, where one pod cannot reach another through a cluster IP.
	headless = "service.clusterIP=None"
)

// attempt gives all that a command printed. It outlives the test's context, for the sake of cleanups.
func attempt(stdin string, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*harness.Patience)
	defer cancel()
	process := exec.CommandContext(ctx, command[0], command[1:]...)
	var complaints strings.Builder
	process.Stdin, process.Stderr = strings.NewReader(stdin), &complaints
	said, err := process.Output()
	if err != nil {
		err = fmt.Errorf("%v: %w: %s", command, err, &complaints)
	}
	return strings.TrimSpace(string(said)), err
}

func run(t *testing.T, stdin string, command ...string) string {
	t.Helper()
	said, err := attempt(stdin, command...)
	require.NoError(t, err, said)
	return said
}

func jsonOf(t *testing.T, value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

// namespace is one test's own.
type namespace struct {
	t    *testing.T
	name string
}

func newNamespace(t *testing.T, securityLevel string) namespace {
	n := namespace{t, "chart-" + strings.ToLower(rand.Text()[:8])}
	n.apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: %s}}}", n.name, securityLevel)
	t.Cleanup(func() { n.kubectl("delete", "namespace", n.name, "--wait=false") })
	harness.Eventually(t, "the namespace has its service account", func() bool {
		return n.kubectl("get", "serviceaccount", "default", "--ignore-not-found", "--output", "name") != ""
	})
	return n
}

func (n namespace) kubectl(arguments ...string) string {
	n.t.Helper()
	return run(n.t, "", append([]string{"kubectl", "--namespace", n.name}, arguments...)...)
}

func (n namespace) apply(format string, values ...any) {
	n.t.Helper()
	run(n.t, fmt.Sprintf(format, values...), "kubectl", "--namespace", n.name, "apply", "--filename", "-")
}

func (n namespace) secret(name, key string) string {
	return n.kubectl("get", "secret", name, "--output", fmt.Sprintf("go-template={{index .data %q | base64decode}}", key))
}

func (n namespace) names(kind, selector string) []string {
	return strings.Fields(n.kubectl("get", kind, "--selector", selector, "--output", "jsonpath={.items[*].metadata.name}"))
}

// release is named wakeline, in a namespace that enforces the restricted level.
type release struct {
	namespace
	chart string
}

func newRelease(t *testing.T) release {
	t.Parallel()
	return release{newNamespace(t, "restricted"), chartFolder}
}

// upgradeCommand reads values from its standard input, and installs the release if it is absent.
func (r release) upgradeCommand(arguments ...string) []string {
	return append([]string{"helm", "upgrade", "--install", "wakeline", r.chart, "--namespace", r.name, "--set", builtImages + "," + headless, "--values", "-"}, arguments...)
}

// deploy waits until every pod is ready.
func (r release) deploy(values string, arguments ...string) {
	r.t.Helper()
	r.t.Cleanup(r.uninstall)
	run(r.t, values, r.upgradeCommand(append(arguments, "--wait", "--timeout", harness.Patience.String())...)...)
}

func (r release) uninstall() {
	if r.t.Failed() {
		logs, _ := attempt("", "kubectl", "--namespace", r.name, "logs", "--selector", "app.kubernetes.io/name=wakeline", "--prefix", "--tail", "30")
		r.t.Logf("%s\n%s", r.kubectl("get", "pods"), logs)
	}
	run(r.t, "", "helm", "uninstall", "wakeline", "--namespace", r.name, "--ignore-not-found")
	// Helm's own --wait at times gives up at once. The database must have stopped before its folder is removed.
	harness.Eventually(r.t, "the release's pods have gone", func() bool { return len(r.names("pods", "app.kubernetes.io/instance=wakeline")) == 0 })
}

func (r release) replicas() []string { return r.names("pods", "app.kubernetes.io/component=service") }

// provideVolume stands in for a provisioner.
func (r release) provideVolume(claim string) {
	folder := r.t.TempDir()
	require.NoError(r.t, os.Chmod(folder, 0o777))
	r.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {
  capacity: {storage: 8Gi}, accessModes: [ReadWriteOnce], hostPath: {path: %[2]q}, claimRef: {namespace: %[1]s, name: %[3]s}}}`, r.name, folder, claim)
	r.t.Cleanup(func() { r.kubectl("delete", "persistentvolume", r.name, "--wait=false") })
}

// user has one of the chart's roles in a namespace, and reaches the replicas through a Service.
func (r release) user(role string, in namespace, tlsSecret string) *harness.Server {
	in.kubectl("create", "serviceaccount", role)
	in.kubectl("create", "rolebinding", role, "--clusterrole", r.name+":wakeline:"+role, "--serviceaccount", in.name+":"+role)
	r.kubectl("expose", "service", "wakeline", "--name", role)
	trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "wakeline." + r.name + ".svc"}
	require.True(r.t, trust.RootCAs.AppendCertsFromPEM([]byte(r.secret(tlsSecret, "ca.crt"))))
	user := &harness.Server{T: r.t, Client: &client.Client{
		Server:    "https://" + r.kubectl("get", "service", role, "--output", "jsonpath={.spec.clusterIP}") + ":2746",
		Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true},
		Token:     in.kubectl("create", "token", role), Namespace: in.name,
	}}
	harness.Eventually(r.t, "the Service has an endpoint", func() bool {
		_, err := client.Call[struct{}](r.t.Context(), user.Client, http.MethodGet, "/readyz", nil, nil)
		return err == nil
	})
	return user
}

// may asks whether the service's account has a right, given as the arguments of `kubectl auth can-i`.
func (r release) may(right ...string) bool {
	answer, err := attempt("", append([]string{"kubectl", "auth", "can-i", "--as", "system:serviceaccount:" + r.name + ":wakeline"}, right...)...)
	require.Contains(r.t, []string{"yes", "no"}, answer, err)
	return answer == "yes"
}
