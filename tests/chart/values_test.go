//go:build cluster

package chart

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/grpc/transcode"
)

func TestBadValuesAreRefusedByName(t *testing.T) {
	const good = "image.tag=v1,postgres.existingSecret=database,"
	for values, complaint := range map[string]string{
		"postgres.existingSecret=database":     "image.tag is required",
		"image.tag=v1":                         "exactly one of postgres.existingSecret",
		good + "postgres.bundled.enabled=true": "exactly one of postgres.existingSecret",
		good + "replicaCount=3":                "replicaCount",
		good + "settings.retension=90d":        "retension",
		good + "namespaces={Builds}":           "namespaces",
		good + "ingress.enabled=true":          "ingress.host is required",
		good + "auth.kubernetesTokens=false":   "nobody could get in",
	} {
		_, err := attempt("", "helm", "template", chartFolder, "--set", values)
		assert.ErrorContains(t, err, complaint, values)
	}
}

func TestTheClusterAcceptsTheOptionalObjects(t *testing.T) {
	r := newRelease(t)
	r.deploy(`{replicas: 0, postgres: {existingSecret: database}, auth: {accessFileSecret: access}, image: {pullSecrets: [pull]},
  ingress: {enabled: true, host: wakeline.example, className: nginx, tlsSecret: front, grpc: {enabled: true}}, settings: {basePath: /wakeline},
  podLabels: {team: data}, podAnnotations: {note: "1"}, nodeSelector: {pool: system}, tolerations: [{operator: Exists}],
  extraArgs: [--rate-limit=10], extraEnv: [{name: GOGC, value: "100"}],
  extraVolumes: [{name: more, emptyDir: {}}], extraVolumeMounts: [{name: more, mountPath: /more}]}`)
	assert.Equal(t, "/wakeline", r.kubectl("get", "ingress", "wakeline", "--output", "jsonpath={..paths[0].path}"))
	forGRPC := r.kubectl("get", "ingress", "wakeline-grpc", "--output", "jsonpath={.metadata.annotations} {..paths[*].path}")
	assert.Regexp(t, `backend-protocol":"GRPCS".*proxy-body-size`, forGRPC)
	for method := range transcode.Methods() {
		assert.Contains(t, forGRPC, " "+path.Dir(method)+"/")
	}
	assert.Contains(t, r.kubectl("get", "deployment", "wakeline", "--output", "jsonpath={..args}"), `"--rate-limit=10"]`)
}

// The chart is given CRDs of other names, so that a failure cannot harm the cluster's real ones.
func TestDefinitionsAreCreatedButNeverChangedOrDeleted(t *testing.T) {
	const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: chart%[1]ss.chart.test}, spec: {
  group: chart.test, scope: Namespaced, names: {kind: Chart%[2]s, plural: chart%[1]ss},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: %[3]s}}}]}}`
	r := newRelease(t)
	r.chart = filepath.Join(t.TempDir(), "wakeline")
	require.NoError(t, os.CopyFS(r.chart, os.DirFS(chartFolder)))
	definitions := filepath.Join(r.chart, "definitions")
	require.NoError(t, os.RemoveAll(definitions))
	require.NoError(t, os.Mkdir(definitions, 0o700))
	for name, kind := range map[string]string{"probe": "Probe", "absent": "Absent"} {
		require.NoError(t, os.WriteFile(filepath.Join(definitions, name+".yaml"), fmt.Appendf(nil, definition, name, kind, "ours"), 0o600))
	}
	// Helm applies under this name, and so meets no conflict with what another chart installed.
	run(t, fmt.Sprintf(definition, "probe", "Probe", "theirs"), "kubectl", "apply", "--server-side", "--force-conflicts", "--field-manager", "helm", "--filename", "-")

	const values = "{replicas: 0, postgres: {existingSecret: database}, bridge: {enabled: true}}"
	r.deploy(values)
	r.deploy(values, "--set", "instanceID=second")
	r.uninstall()
	assert.Equal(t, "theirs ours", r.kubectl("get", "crd", "chartprobes.chart.test", "chartabsents.chart.test",
		"--output", "jsonpath={..openAPIV3Schema.description}"))
}
