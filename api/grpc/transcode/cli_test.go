package transcode

import (
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// echo is a server of one method by both protocols. It keeps the request, as JSON, and gives a fixed answer.
type echo struct {
	t        *testing.T
	method   Method
	answer   string
	requests chan string
}

func (e echo) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	assert.NoError(e.t, err)
	answer := []byte(e.answer)
	if r.ProtoMajor == 2 {
		body = body[5:]
		encoded := e.method.Answer.FromJSON(answer).Bytes
		answer = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(encoded))), encoded...)
		w.Header().Set("Content-Type", "application/grpc")
		defer w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	} else {
		encoded := e.method.Request.FromJSON(body) // That leaves out the empty structs which Go writes.
		assert.Empty(e.t, encoded.Lost)
		body = encoded.Bytes
	}
	request, err := e.method.Request.ToJSON(body, roomy)
	assert.NoError(e.t, err)
	e.requests <- string(request)
	_, err = w.Write(answer)
	assert.NoError(e.t, err)
}

// A schema has no numbers. The CLI has both those and the names, so what it sends and prints shows that they match.
func TestTheArgoCLIMeansTheSameByEachNumber(t *testing.T) {
	program := os.Getenv("ARGO_CLI")
	if program == "" {
		t.Skip("ARGO_CLI is not set")
	}
	for command, path := range map[string]string{"submit": createWorkflow, "cron create": "/cronworkflow.CronWorkflowService/CreateCronWorkflow"} {
		method := Methods()[path]
		sample, file := sampleOf(method.Answer), filepath.Join(t.TempDir(), "manifest.json")
		header := `{"apiVersion": "argoproj.io/v1alpha1", "kind": "` + method.Answer.Name + `", `
		require.NoError(t, os.WriteFile(file, []byte(header+sample[1:]), 0o600))
		handler := echo{t, method, sample, make(chan string, 2)}
		server := httptest.NewUnstartedServer(handler)
		server.Config.Protocols = &http.Protocols{}
		server.Config.Protocols.SetHTTP1(true)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
		t.Cleanup(server.Close)
		var printed []string
		for _, protocol := range []string{"ARGO_HTTP1=true", "ARGO_HTTP1=false"} {
			argo := exec.CommandContext(t.Context(), program, append(strings.Fields(command), file, "--strict=false", "-o", "json", "-n", "a")...)
			argo.Env = []string{protocol, "ARGO_SECURE=false", "ARGO_SERVER=" + server.Listener.Addr().String(), "ARGO_TOKEN=a", "KUBECONFIG=/dev/null"}
			argo.Stderr = t.Output()
			said, err := argo.Output()
			require.NoError(t, err)
			printed = append(printed, string(said))
		}
		assert.JSONEq(t, <-handler.requests, <-handler.requests, command)
		if path == createWorkflow { // Of a cron, it prints only a summary.
			assert.Greater(t, len(printed[0]), len(sample)/2)
			assert.Equal(t, printed[0], printed[1])
		}
	}
}
