package api

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestADiffNeedsTheRightToBothWorkflows(t *testing.T) {
	_, router := guarded(t, Limits{})
	for _, route := range []string{"ours/a/diff?other=b&otherNamespace=theirs", "theirs/a/diff?other=b&otherNamespace=ours"} {
		response := ask(router, http.MethodGet, "/api/v1/workflows/"+route, "Bearer "+teamToken)
		assert.Equal(t, http.StatusForbidden, response.Code, route)
		assert.Contains(t, response.Body.String(), "theirs")
	}
}
