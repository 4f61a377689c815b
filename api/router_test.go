package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
)

const adminToken, teamToken = apptest.AdminToken, apptest.TeamToken

func routeTable(t *testing.T, limits app.Limits) (*apptest.World, *web.Routes) {
	w := apptest.New(t, apptest.Options{Limits: limits})
	return w, routes(w.App, Options{})
}

func ask(router http.Handler, method, route, authorization string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, route, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	router.ServeHTTP(response, request)
	return response
}

func TestOnlyAWholeTokenOfTheRightKindGetsIn(t *testing.T) {
	_, table := routeTable(t, app.Limits{})
	for _, route := range table.All() {
		credentials := []string{"", "Bearer ", "Bearer wrong", adminToken, "Basic " + adminToken}
		if strings.HasPrefix(route.Pattern, "/shim/") {
			credentials = append(credentials, "Bearer "+adminToken)
		} else if route.Takes == web.None {
			continue
		}
		for _, credential := range credentials {
			response := ask(table.Mux, route.Method, pathParameter.ReplaceAllString(route.Pattern, "x"), credential)
			assert.Equal(t, http.StatusUnauthorized, response.Code, "%s %s with %q", route.Method, route.Pattern, credential)
		}
	}
}

// untilRefused gives how many requests were answered before a 429.
func untilRefused(t *testing.T, router http.Handler, token func(int) string) int {
	for count := range 10_000 {
		if response := ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer "+token(count)); response.Code == http.StatusTooManyRequests {
			assert.NotEmpty(t, response.Header().Get("Retry-After"))
			return count
		}
	}
	require.FailNow(t, "no request was refused")
	return 0
}

func TestEachIdentityHasItsOwnLimits(t *testing.T) {
	w, table := routeTable(t, app.Limits{Rate: 5, OpenRequests: 1})
	router := table.Mux
	assert.GreaterOrEqual(t, untilRefused(t, router, func(int) string { return teamToken }), 20)
	_, leave, err := w.Callers.Admit(&access.Identity{Name: access.Admin})
	require.NoError(t, err)
	assert.Equal(t, 429, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer "+adminToken).Code)
	leave()
	assert.Equal(t, 200, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer "+adminToken).Code)
}

func TestGuessingIsLimitedAndShutsOutNoKnownToken(t *testing.T) {
	const failureBurst = 100
	_, table := routeTable(t, app.Limits{})
	router := table.Mux
	for range 2 * failureBurst {
		require.Equal(t, 401, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer expired").Code)
	}
	require.Equal(t, 200, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer "+teamToken).Code)
	assert.GreaterOrEqual(t, untilRefused(t, router, func(count int) string { return fmt.Sprint("guess", count) }), failureBurst-1)
	assert.Equal(t, 200, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer "+teamToken).Code)
}

func TestTheDefaultLimitsAreAboveABusyTokensNeeds(t *testing.T) {
	w, _ := routeTable(t, app.Limits{})
	for range 2500 + 500 {
		_, _, err := w.Callers.Admit(&access.Identity{Name: "busy"})
		require.NoError(t, err)
	}
}
