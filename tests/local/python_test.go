package local

import (
	"context"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/tests/harness"
)

func TestArgosPythonClient(t *testing.T) {
	python := fromEnvironment(t, "ARGO_PYTHON")
	m := startDev(t)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	said, err := exec.CommandContext(ctx, python, "testdata/argo_client.py", m.Client.Server, m.Token).CombinedOutput()
	require.NoError(t, err, "%s", said)
	require.Contains(t, string(said), "done")
}
