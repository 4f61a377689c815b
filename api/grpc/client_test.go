package grpc_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
)

const workflows = "/workflow.WorkflowService/"

// client calls one installation, by either protocol.
type client struct {
	*apptest.World
	t           *testing.T
	router      http.Handler
	header      http.Header
	httpVersion int
}

func newClient(t *testing.T, options apptest.Options) client {
	w := apptest.New(t, options)
	return client{World: w, t: t, httpVersion: 2, router: api.Router(w.App, api.Options{})}.with("Authorization", "Bearer "+apptest.AdminToken)
}

func (c client) with(name, value string) client {
	header := http.Header{}
	for name, values := range c.header {
		header[name] = values
	}
	header.Set(name, value)
	c.header = header
	return c
}

// hangingUp ends a stream once that has said something.
type hangingUp struct {
	*httptest.ResponseRecorder
	hangUp func()
}

func (h hangingUp) Flush() { h.hangUp() }

func (c client) send(verb, address string, body []byte) *httptest.ResponseRecorder {
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	request, response := httptest.NewRequestWithContext(ctx, verb, address, bytes.NewReader(body)), httptest.NewRecorder()
	request.Header, request.ProtoMajor = c.header, c.httpVersion
	c.router.ServeHTTP(hangingUp{response, cancel}, request)
	return response
}

// outcome is that of a call. Its answer is the first message, as JSON.
type outcome struct {
	code            app.Code
	message, answer string
	header          http.Header
}

func frame(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

func (c client) call(path, request string) outcome {
	c.t.Helper()
	encoded := transcode.Methods()[path].Request.FromJSON([]byte(request))
	require.Empty(c.t, encoded.Lost)
	return c.callWith(path, frame(encoded.Bytes))
}

func (c client) callWith(path string, body []byte) outcome {
	c.t.Helper()
	recorded := c.with("Content-Type", "application/grpc").send(http.MethodPost, path, body)
	response := recorded.Result()
	require.Equal(c.t, http.StatusOK, response.StatusCode)
	require.Equal(c.t, "application/grpc", response.Header.Get("Content-Type"))
	ending := response.Trailer
	if ending == nil {
		ending = response.Header
	}
	code, err := strconv.Atoi(ending.Get("Grpc-Status"))
	require.NoError(c.t, err)
	message, err := url.PathUnescape(ending.Get("Grpc-Message"))
	require.NoError(c.t, err)
	result := outcome{code: app.Code(code), message: message, header: response.Header}
	if frames := recorded.Body.Bytes(); len(frames) > 0 {
		answer, err := transcode.Methods()[path].Answer.ToJSON(frames[5:][:binary.BigEndian.Uint32(frames[1:])], 1<<30)
		require.NoError(c.t, err)
		result.answer = string(answer)
	}
	return result
}
