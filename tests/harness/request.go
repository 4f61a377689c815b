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
	request, err := http.NewRequestWithContext(s.T.Context(), method, s.Server+route, strings.NewReader(body))
	require.NoError(s.T, err)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.T, err)
	read, err := io.ReadAll(response.Body)
	require.NoError(s.T, errors.Join(err, response.Body.Close()))
	return Response{response.StatusCode, response.Header}, string(read)
}
