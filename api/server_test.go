package api

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
)

// The server has no store, so a route that got past its check would panic.
func TestEveryRouteButTheProbesNeedsItsToken(t *testing.T) {
	router, walked := (&Server{Token: "secret", Controller: controller.New(controller.Config{})}).Router(), 0
	require.NoError(t, chi.Walk(router, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if route == "/healthz" || route == "/readyz" {
			return nil
		}
		walked++
		credentials := []string{"", "Bearer ", "Bearer wrong", "secret", "Basic secret"}
		if strings.HasPrefix(route, "/shim/") {
			credentials = append(credentials, "Bearer secret")
		}
		for _, credential := range credentials {
			request := httptest.NewRequest(method, regexp.MustCompile(`{\w+}`).ReplaceAllString(route, "x"), nil)
			request.Header.Set("Authorization", credential)
			response := httptest.NewRecorder()
			router.ServeHTTP(response, request)
			assert.Equal(t, http.StatusUnauthorized, response.Code, "%s %s with %q", method, route, credential)
		}
		return nil
	}))
	assert.Greater(t, walked, 40)
}

func TestFields(t *testing.T) {
	const document = `{"a":{"b":1,"c":9007199254740993},"list":[{"b":1,"c":2}],"z":"text"}`
	for selection, want := range map[string]string{
		"":           document,
		"a.c,z":      `{"a":{"c":9007199254740993},"z":"text"}`,
		"a.b,a":      `{"a":{"b":1,"c":9007199254740993}}`,
		"list.b":     `{"list":[{"b":1}]}`,
		"-a,list.c":  `{"list":[{"b":1}],"z":"text"}`,
		"nothing.at": `{}`,
	} {
		got, err := parseFields(selection).apply([]byte(document))
		require.NoError(t, err)
		assert.Equal(t, want, string(got), selection)
	}
}
