//go:build cluster

package chart

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// restrictedWorkflow uses every kind of container that Wakeline adds, and each program of the shim's image.
const restrictedWorkflow = `
kind: Workflow
metadata: {name: restricted}
spec:
  entrypoint: main
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
  artifactGC: {strategy: OnWorkflowCompletion}
  templates:
    - name: main
      steps:
        - [{name: write, template: write}, {name: look, template: look}]
        - - name: read
            template: read
            arguments:
              artifacts: [{name: lines, from: "{{steps.write.outputs.artifacts.lines}}"}]
    - name: write
      container:
        image: busybox:1
        command: [sh, -c, "seq 20000 >/tmp/lines"]
        securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      outputs:
        parameters: [{name: lines, valueFrom: {path: /tmp/lines}}]
        artifacts: [{name: lines, path: /tmp/lines}]
    - name: look
      resource:
        action: get
        manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}}"
    - name: read
      inputs:
        artifacts: [{name: lines, path: /in/lines}]
      script: {image: "busybox:1", command: [sh], source: "tail -n 1 /in/lines", securityContext: *restricted}
      outputs:
        parameters: [{name: lines, valueFrom: {path: /in/lines}}]
`

// provideDatabase runs a PostgreSQL that is not the chart's, and puts its URL in the Secret `database`.
func (r release) provideDatabase() {
	theirs, password := newNamespace(r.t, "baseline"), rand.Text()
	theirs.apply(`{apiVersion: v1, kind: Pod, metadata: {name: db, labels: {app: db}}, spec: {
  terminationGracePeriodSeconds: 1, securityContext: {runAsUser: 999}, volumes: [{name: tmp, emptyDir: {}}], containers: [{
    name: db, image: "chart-postgres:%s", args: [postgres, -k, /tmp], volumeMounts: [{name: tmp, mountPath: /tmp}],
    readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1},
    env: [{name: PGDATA, value: /tmp/data}, {name: POSTGRES_USER, value: theirs}, {name: POSTGRES_PASSWORD, value: %q},
      {name: POSTGRES_INITDB_ARGS, value: --encoding=UTF8}]}]}}`, r.name, password)
	theirs.kubectl("expose", "pod", "db", "--port", "5432", "--cluster-ip", "None")
	theirs.kubectl("wait", "pod/db", "--for", "condition=Ready", "--timeout", harness.Patience.String())
	r.kubectl("create", "secret", "generic", "database", "--from-literal", fmt.Sprintf("url=postgres://theirs:%s@db.%s.svc/theirs", password, theirs.name))
}

// provideCertificate fills the Secret `certificate`.
func (r release) provideCertificate() {
	folder := r.t.TempDir()
	certificate, key := filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key")
	run(r.t, "", "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=theirs",
		"-addext", "subjectAltName=DNS:wakeline."+r.name+".svc", "-out", certificate, "-keyout", key)
	r.kubectl("create", "secret", "generic", "certificate", "--from-file", folder, "--from-file", "ca.crt="+certificate)
}

func TestAClusterWideReleaseRunsStepsAtTheRestrictedLevel(t *testing.T) {
	r, work := newRelease(t), newNamespace(t, "restricted")
	r.provideDatabase()
	r.provideCertificate()
	r.kubectl("create", "secret", "generic", "admin", "--from-literal", "token="+rand.Text())
	r.deploy(fmt.Sprintf(`{replicas: 1, postgres: {existingSecret: database}, tls: {existingSecret: certificate}, auth: {adminTokenSecret: admin},
  artifactRepository: {s3: {endpoint: "%s:9000", bucket: my-bucket, insecure: true, keyFormat: "{{workflow.namespace}}/{{pod.name}}",
    accessKeySecret: {name: s3, key: id}, secretKeySecret: {name: s3, key: secret}}}}`, os.Getenv("TESTCLUSTER_HOST")))
	work.kubectl("create", "secret", "generic", "s3", "--from-literal", "id=admin", "--from-literal", "secret=password")
	work.kubectl("create", "role", "look", "--verb", "get", "--resource", "configmaps")
	work.kubectl("create", "rolebinding", "look", "--role", "look", "--serviceaccount", work.name+":default")

	submitter, viewer := r.user("submitter", work, "certificate"), r.user("viewer", work, "certificate")
	_, err := viewer.TryApply(restrictedWorkflow)
	require.ErrorContains(t, err, "create")
	submitter.Apply(restrictedWorkflow)
	status, _ := viewer.Finish("restricted")
	require.EqualValues(t, "Succeeded", status.Phase, "%s", jsonOf(t, status.Nodes))
	assert.Contains(t, jsonOf(t, harness.Node(t, status, "read").Outputs), `19999\n20000`)
	viewer.Until(events.KindWorkflow, "restricted", harness.Has[events.ArtifactsDeleted](1))

	for token, expected := range map[string]int{"": http.StatusUnauthorized, viewer.Token: http.StatusForbidden, r.secret("admin", "token"): http.StatusOK} {
		response, _ := viewer.As(token, work.name).Send(http.MethodGet, "/metrics", "", "")
		assert.Equal(t, expected, response.Status)
	}
	assert.NotContains(t, strings.ToLower(r.kubectl("logs", "deployment/wakeline")), "forbidden:")
}
