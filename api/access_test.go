package api

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

const adminToken, teamToken = "secret", "the-token-of-the-team"

// guarded has no store, so a route that got past its check would panic.
func guarded(t *testing.T, limits Limits) (*Server, chi.Router) {
	team := access.Token{Name: "team", Token: teamToken, Grant: access.Grant{Role: access.RoleViewer, Namespaces: []string{"ours"}}}
	gate, err := access.New(access.Options{
		AdminToken: adminToken, Config: access.Config{Tokens: []access.Token{team}},
		Cluster: fewRights{}, ClusterTokens: true, ClusterTokenPrefixes: []string{"cluster-"},
	})
	require.NoError(t, err)
	s := &Server{Access: gate, Limits: limits, Store: pingable{}, Controller: controller.New(controller.Config{})}
	return s, s.Router()
}

type pingable struct{ Store }

func (pingable) Ping(context.Context) error { return nil }

func ask(router http.Handler, method, route, authorization string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, route, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	router.ServeHTTP(response, request)
	return response
}

func TestOnlyAWholeTokenOfTheRightKindGetsIn(t *testing.T) {
	s, router := guarded(t, Limits{})
	for _, route := range s.routes().all {
		credentials := []string{"", "Bearer ", "Bearer wrong", adminToken, "Basic " + adminToken}
		if strings.HasPrefix(route.pattern, "/shim/") {
			credentials = append(credentials, "Bearer "+adminToken)
		} else if route.needs == anyone {
			continue
		}
		for _, credential := range credentials {
			response := ask(router, route.method, regexp.MustCompile(`{[^}]+}`).ReplaceAllString(route.pattern, "x"), credential)
			assert.Equal(t, http.StatusUnauthorized, response.Code, "%s %s with %q", route.method, route.pattern, credential)
		}
	}
}

func TestARouteThatFindsItsNamespaceFailsClosed(t *testing.T) {
	s, _ := guarded(t, Limits{})
	table, read := &routes{server: s, mux: chi.NewRouter()}, may("get", events.KindWorkflow)
	table.get("/{how}/{uid}", read.onceFound(), func(w http.ResponseWriter, r *http.Request) {
		namespace, how := pathValue(r, "uid"), pathValue(r, "how")
		var err error
		switch {
		case namespace == "missing":
			err = notFound("no such workflow")
		case how == "checks":
			err = s.permit(r, read, namespace)
		case how == "deletes":
			err = s.permit(r, may("delete", events.KindWorkflow), namespace)
		case how == "ignores":
			_ = s.permit(r, read, namespace)
		case how == "complains":
			err = invalid("private is still running")
		case how == "flushes":
			_ = http.NewResponseController(w).Flush()
		}
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		w.Header().Set("Etag", "private")
		writeJSON(w, http.StatusOK, "private")
	})
	missing := ask(table.mux, http.MethodGet, "/checks/missing", "Bearer "+teamToken)
	for route, status := range map[string]int{
		"/checks/ours": 200, "/checks/theirs": 404, "/complains/theirs": 404, "/deletes/ours": 403, "/deletes/theirs": 404,
		"/forgets/ours": 500, "/ignores/theirs": 500, "/flushes/theirs": 500,
	} {
		response := ask(table.mux, http.MethodGet, route, "Bearer "+teamToken)
		assert.Equal(t, status, response.Code, route)
		assert.Equal(t, status == 200, strings.Contains(fmt.Sprint(response.Header(), response.Body), "private"), route)
		if status == 404 {
			assert.Equal(t, fmt.Sprint(missing.Header(), missing.Body), fmt.Sprint(response.Header(), response.Body), route)
		}
	}
	assert.Equal(t, 500, ask(table.mux, http.MethodGet, "/forgets/ours", "Bearer "+adminToken).Code)
	assert.Contains(t, ask(table.mux, http.MethodGet, "/checks/missing", "Bearer "+adminToken).Body.String(), "no such workflow")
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
	s, router := guarded(t, Limits{Rate: 5, OpenRequests: 1})
	assert.GreaterOrEqual(t, untilRefused(t, router, func(int) string { return teamToken }), 5*burstSeconds)
	leave, err := s.limiter.enter(access.Admin)
	require.NoError(t, err)
	assert.Equal(t, 429, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer "+adminToken).Code)
	leave()
	assert.Equal(t, 200, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer "+adminToken).Code)
}

func TestGuessingIsLimitedAndShutsOutNoKnownToken(t *testing.T) {
	_, router := guarded(t, Limits{})
	for range 2 * failureBurst {
		require.Equal(t, 401, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer expired").Code)
	}
	require.Equal(t, 200, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer "+teamToken).Code)
	assert.GreaterOrEqual(t, untilRefused(t, router, func(count int) string { return fmt.Sprint("guess", count) }), failureBurst-1)
	assert.Equal(t, 200, ask(router, http.MethodGet, "/api/v1/userinfo", "Bearer "+teamToken).Code)
}

func TestOnlyATrustedProxyIsBelievedAboutAnAddress(t *testing.T) {
	l := newLimiter(Limits{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}})
	for peer, want := range map[string]string{"10.1.1.1:1": "192.0.2.2/32", "192.0.2.9:1": "192.0.2.9/32", "[2001:db8::7]:1": "2001:db8::/64"} {
		assert.Equal(t, want, l.addressOf(&http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": {"192.0.2.1, 192.0.2.2, 10.2.2.2"}}}))
	}
}

func TestNextLeadsOnlyInside(t *testing.T) {
	for _, base := range []string{"", "/base"} {
		s := &Server{BasePath: base}
		for _, next := range []string{
			"", "x", "//other.example", "https://other.example/", `/\other.example`, "/%5Cother.example", "/\t/other.example", "/%2Fother.example",
			"javascript:alert(1)", "/base/../x", "/base/%2e%2e/x", "/x//y", "///other.example",
		} {
			assert.Equal(t, base+"/", s.inside(next), next)
		}
		assert.Equal(t, base+"/runs/a?b=c%20d", s.inside("/runs/a?b=c%20d"))
		assert.Equal(t, base+"/runs/", s.inside(base+"/runs/"))
	}
}

func TestTheDefaultLimitsAreAboveABusyTokensNeeds(t *testing.T) {
	l := newLimiter(Limits{})
	for range 2500 + 500 {
		_, err := l.enter("busy")
		require.NoError(t, err)
	}
}

// fewRights is a cluster whose one user may list workflows in two namespaces.
type fewRights struct{}

func (fewRights) ReviewToken(context.Context, access.Secret) (access.User, error) {
	return access.ServiceAccount("home", "robot"), nil
}

func (fewRights) ReviewAccess(_ context.Context, _ access.User, action access.Action) (bool, error) {
	return action.Namespace == "home" || action.Namespace == "shared", nil
}

func (fewRights) NamespacesInUse(context.Context, int) ([]string, error) {
	return []string{"other", "shared"}, nil
}

func TestNamespacesOfEachKindOfCaller(t *testing.T) {
	s, _ := guarded(t, Limits{})
	s.Namespaces = fewRights{}
	table := &routes{server: s, mux: chi.NewRouter()}
	table.get("/", may("list", events.KindWorkflow).onceFound(), s.handle(func(r *http.Request) (any, error) {
		names, all, err := s.namespacesOf(r)
		return fmt.Sprint(names, all), err
	}))
	for token, want := range map[string]string{adminToken: "[] true", teamToken: "[ours] false", "cluster-token": "[home shared] false"} {
		assert.Contains(t, ask(table.mux, http.MethodGet, "/", "Bearer "+token).Body.String(), want)
	}
}
