package manual

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/tests/harness"
)

// The callers have more rights each. The first has none in the namespace that is asked about.
var callers = []struct{ role, namespace, shown string }{
	{"viewer", "other", "Any"}, {"viewer", "data", "`viewer`"}, {"submitter", "data", "`submitter`"}, {"admin", "data", "`admin`"},
	{"admin", "*", "`admin` of `\"*\"`"},
}

func tokenOf(caller int) string { return fmt.Sprint("the-token-of-caller-number-", caller) }

var routeParameter, denial = regexp.MustCompile(`{\w+[^}]*}|\*`), regexp.MustCompile(`may not (\w+) ([\w/]+)`)

// deniedRight gives the verb and the resource that a route refuses a caller for, or nil.
func deniedRight(t *testing.T, server *harness.Server, caller int, method, pattern string) []string {
	const anyBody = `{"resourceKind": "WorkflowTemplate", "resourceName": "data", "type": "DATABASE", "key": "data", "limit": 1}`
	address := server.Server + routeParameter.ReplaceAllString(pattern, "data") + "?namespace=data"
	for _, body := range []string{"{}", anyBody} {
		request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+tokenOf(caller))
		response, err := http.DefaultTransport.RoundTrip(request)
		require.NoError(t, err)
		var answer []byte
		if response.StatusCode == http.StatusForbidden { // Any other may be a stream.
			answer, err = io.ReadAll(response.Body)
			require.NoError(t, err)
		}
		require.NoError(t, response.Body.Close())
		if found := denial.FindStringSubmatch(string(answer)); found != nil {
			return found[1:]
		}
	}
	return nil
}

// permissionsReference asks a running service, since only its use cases know the rights that they need.
func permissionsReference(t *testing.T) string {
	accessFile, tokens := filepath.Join(t.TempDir(), "access.yaml"), "tokens:\n"
	for i, caller := range callers {
		tokens += fmt.Sprintf("- {name: caller%d, token: %s, role: %s, namespaces: [%q]}\n", i, tokenOf(i), caller.role, caller.namespace)
	}
	require.NoError(t, os.WriteFile(accessFile, []byte(tokens), 0o600))
	port := harness.FreePort(t)
	server := harness.Start(t, port, "data", "dev", "--data-dir", t.TempDir(), "--listen", fmt.Sprint("127.0.0.1:", port), "--access-file", accessFile)
	gate, err := access.New(access.Options{})
	require.NoError(t, err)
	var rows [][]string
	router := api.Router(app.New(app.Config{Access: gate}), api.Options{})
	require.NoError(t, chi.Walk(router, func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		route, isREST := strings.CutPrefix(pattern, "/api/v1/")
		if !isREST || strings.HasSuffix(route, "/") {
			return nil
		}
		var rights []string
		for i, caller := range callers {
			denied := deniedRight(t, server, i, method, pattern)
			if denied == nil {
				if i > 0 {
					rows = append(rows, []string{quoted(route), method, strings.Join(slices.Compact(rights), ", and "), caller.shown})
				}
				break
			}
			rights = append(rights, quoted(denied[0])+" on "+quoted(denied[1]))
		}
		return nil
	}))
	slices.SortFunc(rows, func(a, b []string) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	page := newPage("Permissions", "This is the right that each route under `/api/v1` asks for first, and the least of Wakeline's [own roles](../security.md#named-tokens-and-oidc) that gets past\n"+
		"it. Resources are of the group `argoproj.io`, but for `notifiers`, of `wakeline.io`. [Some actions need further rights](../security.md#kubernetes-tokens), such as one on\n"+
		"the template that is submitted. [Configuration](../configuration.md#rights) has the rights that the service itself needs.\n\n"+
		"A route that names a workflow by its UID needs the same as the one that names it by namespace and name. Every role reads ClusterWorkflowTemplates,\n"+
		"and a Kubernetes token needs `get` or `list` on them. `version`, `info`, `userinfo` and `openapi.json` take any credential.")
	page.table([]string{"Route", "Method", "Needs", "Role"}, rows)
	return page.String()
}
