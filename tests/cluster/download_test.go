//go:build cluster

package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestTheServiceStoresAndServesArtifactsInTheOperatorsBucket(t *testing.T) {
	repository := filepath.Join(t.TempDir(), "repository")
	require.NoError(t, os.WriteFile(repository, fmt.Appendf(nil, `s3: {endpoint: '%s:9000', bucket: my-bucket, insecure: true,
  accessKeySecret: {name: s3, key: access}, secretKeySecret: {name: s3, key: secret}}`, os.Getenv("TESTCLUSTER_HOST")), 0o600))
	f := setUp(t, "--artifact-repository", repository)
	f.Apply("{kind: WorkflowTemplate, metadata: {name: t}, spec: {arguments: {artifacts: [{name: data, s3: {key: none}}]}}}")

	content := strings.Repeat(rand.Text(), 1<<15)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", "data.txt")
	require.NoError(t, err)
	_, err = io.WriteString(file, content)
	require.NoError(t, errors.Join(err, form.Close()))
	upload := func() []byte {
		_, answer := f.Send(http.MethodPost, "/upload-artifacts/"+f.Namespace+"/t/data", form.FormDataContentType(), body.String())
		return []byte(answer)
	}
	assert.Contains(t, string(upload()), "of Secret", "the keys are the namespace's own")
	f.kubectl("", "create", "secret", "generic", "s3", "--from-literal=access=admin", "--from-literal=secret=password")
	var uploaded wire.Uploaded
	require.NoError(t, json.Unmarshal(upload(), &uploaded))

	f.Apply(onePod("reads", "", fmt.Sprintf("%s, inputs: {artifacts: [{name: data, path: /tmp/data, s3: {key: %s}}]}", shell("true"), uploaded.Key)))
	f.Until(workflows, "reads", harness.Has[events.NodeStarted](1))
	response, answer := f.Send(http.MethodGet, "/input-artifacts/"+f.Namespace+"/reads/reads/data", "", "")
	assert.Equal(t, "attachment; filename=data.txt", response.Header.Get("Content-Disposition"))
	assert.True(t, answer == content, "%d: %.200s", response.Status, answer)
}
