package local

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/tests/harness"
)

// plainHTTP2 has connections of its own, each of which starts as a gRPC client's does without TLS.
func plainHTTP2() *http.Transport {
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

// grpcCall is one that has been let in.
type grpcCall struct {
	*http.Response
	frames *bufio.Reader
}

// callWorkflows calls a method of the workflows' service, with a request that is written as JSON.
func (m machine) callWorkflows(transport http.RoundTripper, method, request string) (grpcCall, error) {
	path := "/workflow.WorkflowService/" + method
	message := transcode.Methods()[path].Request.FromJSON([]byte(request)).Bytes
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	call, err := http.NewRequestWithContext(m.t.Context(), http.MethodPost, m.Client.Server+path, bytes.NewReader(frame))
	if err != nil {
		return grpcCall{}, err
	}
	call.Header = http.Header{"Authorization": {"Bearer " + m.Token}, "Content-Type": {"application/grpc"}, "Grpc-Accept-Encoding": {"gzip"}}
	response, err := transport.RoundTrip(call) //nolint:bodyclose // The caller closes it, or the test's end does.
	if err != nil {
		return grpcCall{}, err
	}
	if refusal := response.Header.Get("Grpc-Message"); refusal != "" {
		return grpcCall{}, fmt.Errorf("%s is refused: %s", method, refusal)
	}
	return grpcCall{response, bufio.NewReader(response.Body)}, nil
}

// next gives the first kilobyte of the next message, and passes over the rest.
func (c grpcCall) next() ([]byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(c.frames, header[:]); err != nil {
		return nil, err
	}
	frame := io.LimitReader(c.frames, int64(binary.BigEndian.Uint32(header[1:])))
	message := frame
	if isCompressed := header[0] == 1; isCompressed {
		var err error
		message, err = gzip.NewReader(frame)
		if err != nil {
			return nil, err
		}
	}
	start, err := io.ReadAll(io.LimitReader(message, 1024))
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(io.Discard, frame)
	return start, err
}

func TestTheArgoCLIWorksWithItsDefaults(t *testing.T) {
	program, m, address := fromEnvironment(t, "ARGO_CLI"), newMachine(t), fmt.Sprint("127.0.0.1:", harness.FreePort(t))
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	secure := &client.Client{Server: "https://" + address, Token: "test", Namespace: "default", Transport: harness.WriteCertificate(t, certFile, keyFile)}
	m.Server = harness.StartFor(t, secure, "dev", "--data-dir", m.dataDir, "--listen", address,
		"--tls-cert", certFile, "--tls-key", keyFile, "--callback-ca-file", certFile)
	a := argoUser{machine: m, program: program, settings: []string{"SSL_CERT_FILE=" + certFile}}
	a.says("submit --log "+a.file(onePod("job", "", `printf 'a\377b\n'`)), "job: a\ufffdb")
	a.Apply(`{kind: Workflow, metadata: {name: large}, spec: {entrypoint: main, templates: [{name: wait, suspend: {duration: "0"}},
  {name: main, steps: [[{name: each, template: wait, withSequence: {count: "500"}}]]}]}}`)
	a.Finish("large")
	a.says("watch large", `each\(499:499\)`) // It is large enough to come compressed.
	a.fails("get missing", "rpc error: code = NotFound")
	assert.Regexp(t, `path=/workflow.WorkflowService/GetWorkflow .*status=404`, m.Log())
	assert.NotContains(t, m.Log(), "WorkflowLogs", "a read that went well is logged at debug level")
}

func TestWatchesShareAConnectionAndAreToldOfAShutdown(t *testing.T) {
	m, transport := startDev(t), plainHTTP2()
	transport.MaxConnsPerHost = 1
	m.Apply(gate("gate", ""))
	calls := make([]grpcCall, 300) // Go's server takes 250 unless it is told otherwise.
	for i := range calls {
		var err error
		calls[i], err = m.callWorkflows(transport, "WatchWorkflows", `{"namespace": "default", "fields": "result.object.metadata.name"}`)
		require.NoError(t, err)
		message, err := calls[i].next()
		require.NoError(t, err)
		require.Regexp(t, `(?s)ADDED.*gate`, string(message))
	}
	m.Stop()
	for _, call := range calls {
		_, err := io.Copy(io.Discard, call.frames)
		require.NoError(t, err)
		require.Equal(t, http.Header{"Grpc-Status": {"14"}, "Grpc-Message": {"the service is shutting down"}}, call.Trailer)
	}
}
