package local

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/artifacts/emulator"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const usesItsRepository = `
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  artifactGC: {strategy: OnWorkflowDeletion}
  templates:
  - name: main
    steps:
    - - {name: write, template: write}
    - - {name: list, template: list}
      - {name: read, template: read, arguments: {artifacts: [{name: packed, from: "{{steps.write.outputs.artifacts.packed}}"}]}}
  - name: write
    container: {image: a, command: [sh, -c, "mkdir /tmp/out; echo text | tee /tmp/out/a"]}
    outputs:
      artifacts:
      - {name: packed, path: /tmp/out}
      - {name: files, path: /tmp/out, archive: {none: {}}, azure: {blob: shared}}
  - name: list
    data: {source: {artifactPaths: {name: files, azure: {blob: shared}}}, transformation: []}
  - name: read
    inputs: {artifacts: [{name: packed, path: /packed}, {name: one, path: /one, gcs: {key: shared}, subPath: a}]}
    container: {image: a, command: [cmp, /packed/a, /one]}`

// Azure stands for all the stores here, since its address is in the repository: no pod can fall back on a real cloud's.
func TestAWorkflowUsesARepositoryInAzure(t *testing.T) {
	azurite, err := emulator.StartAzurite()
	if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" {
		t.Skip("scripts/install-store-emulators installs what this needs:", err)
	}
	require.NoError(t, err)
	t.Cleanup(azurite.Stop)
	container, err := azurite.CreateContainer(t.Context(), "artifacts")
	require.NoError(t, err)
	repository := fmt.Sprintf(`{archiveLogs: true, azure: {endpoint: "%s/%s", container: artifacts,
		blobNameFormat: "runs/{{pod.name}}", accountKeySecret: {name: azure, key: key}}}`, azurite.URL, emulator.Account)
	secret := fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: azure}, stringData: {key: %q}}`, emulator.AccountKey)
	m := startDev(t, "--artifact-repository", fileOf(t, repository), "--local-objects", writeFile(t, "secret.yaml", secret))

	m.Apply(usesItsRepository)
	status, _ := m.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.JSONEq(t, `["shared/a"]`, *harness.Node(t, status, "list").Outputs.Result)
	assert.Regexp(t, `packed +az://artifacts/runs/job-write-\d+/packed.tgz`, m.run("get", "job"))
	outputs := "/artifact-files/default/workflows/job/" + harness.Node(t, status, "write").ID + "/outputs/"
	for _, file := range []string{"files/a", "main-logs"} {
		_, answer := m.Send(http.MethodGet, outputs+file, "", "")
		assert.Equal(t, "text\n", answer, file)
	}

	_, err = container.NewBlockBlobClient("shared/foreign").UploadBuffer(t.Context(), []byte("kept"), nil)
	require.NoError(t, err)
	require.NoError(t, m.Delete(t.Context(), workflows, "job"))
	m.Until(workflows, "job", harness.Has[events.ArtifactsDeleted](1))
	left, err := container.NewListBlobsFlatPager(nil).NextPage(t.Context())
	require.NoError(t, err)
	require.Len(t, left.Segment.BlobItems, 1)
	assert.Equal(t, "shared/foreign", *left.Segment.BlobItems[0].Name)
}
