package harness

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"
)

// Response is an answer but for its body.
type Response struct {
	Status int
	Header http.Header
}

// Send makes a request as it is written, with the token.
func (s *Server) Send(method, route, contentType, body string) (Response, string) {
	s.T.Helper()
	return s.SendWith(method, route, http.Header{"Content-Type": {contentType}, "Authorization": {"Bearer " + s.Token}}, body)
}

// SendWith makes a request that has only these headers.
func (s *Server) SendWith(method, route string, header http.Header, body string) (Response, string) {
	s.T.Helper()
	request, err := http.NewRequestWithContext(s.T.Context(), method, s.Server+route, strings.NewReader(body))
	require.NoError(s.T, err)
	request.Header = header
	response, err := (&http.Client{Transport: s.Transport}).Do(request)
	require.NoError(s.T, err)
	read, err := io.ReadAll(response.Body)
	require.NoError(s.T, errors.Join(err, response.Body.Close()))
	return Response{response.StatusCode, response.Header}, string(read)
}
