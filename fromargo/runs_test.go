package fromargo

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/workflow"
)

func TestCompressedNodesAreExpanded(t *testing.T) {
	const nodes = `{"a":{"name":"a"}}`
	var compressed bytes.Buffer
	standard, err := zstd.NewWriter(&compressed)
	require.NoError(t, err)
	for _, writer := range []io.WriteCloser{gzip.NewWriter(&compressed), brotli.NewWriter(&compressed), standard} {
		compressed.Reset()
		_, err := io.WriteString(writer, nodes)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		status := workflow.ArgoStatus{CompressedNodes: base64.StdEncoding.EncodeToString(compressed.Bytes())}
		require.NoError(t, expandNodes(&status))
		assert.JSONEq(t, nodes, string(status.Nodes))
	}
	assert.ErrorContains(t, expandNodes(&workflow.ArgoStatus{CompressedNodes: "not base64"}), "status.compressedNodes: ")
}
