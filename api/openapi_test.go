package api

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/dashboard"
	"github.com/wakeline/wakeline/api/grpc"
	"github.com/wakeline/wakeline/api/rest"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
)

var pathParameter = regexp.MustCompile(`{[^}]+}`)

func bareTable() *web.Routes { return routes(app.New(app.Config{}), Options{}) }

func TestTheOpenAPIDocumentIsValid(t *testing.T) {
	made, err := rest.OpenAPI(bareTable().All(), wire.Version{})
	require.NoError(t, err)
	encoded, err := json.Marshal(made)
	require.NoError(t, err)
	document, err := openapi3.NewLoader().LoadFromData(encoded)
	require.NoError(t, err)
	require.NoError(t, document.Validate(t.Context()))

	history := document.Paths.Find("/api/v1/workflows/{namespace}/{name}/history").Get.Responses.Status(http.StatusOK).Value
	assert.Equal(t, []string{"uid", "name", "events"}, history.Content.Get("application/json").Schema.Value.Required)
}

// addressesOf gives the addresses that a path of Argo's stands for.
func addressesOf(path string) (addresses []string) {
	for _, owner := range []string{"workflows", "archived-workflows"} {
		for _, direction := range []string{"inputs", "outputs"} {
			address := strings.NewReplacer("{idDiscriminator}", owner, "{artifactDiscriminator}", direction).Replace(path)
			addresses = append(addresses, pathParameter.ReplaceAllString(address, "x"))
		}
	}
	return addresses
}

func TestEveryRouteOfArgoIsServedAndEveryOtherIsDescribed(t *testing.T) {
	if os.Getenv("ARGO_SWAGGER") == "" {
		t.Skip("ARGO_SWAGGER does not name Argo's swagger.json")
	}
	text, err := os.ReadFile(os.Getenv("ARGO_SWAGGER"))
	require.NoError(t, err)
	var swagger struct {
		Paths map[string]map[string]json.RawMessage `json:"paths"`
	}
	require.NoError(t, json.Unmarshal(text, &swagger))
	require.NotEmpty(t, swagger.Paths)

	// Argo serves this one, and leaves it out of its swagger.
	table, argos := bareTable(), map[string]bool{"POST /upload-artifacts/{namespace}/{name}/{artifact}": true}
	find := func(method, address string) string {
		pattern := table.Mux.Find(chi.NewRouteContext(), method, address)
		argos[method+" "+pattern] = true
		return pattern
	}
	for path, operations := range swagger.Paths {
		for method := range operations {
			method = strings.ToUpper(method)
			for _, address := range addressesOf(path) {
				assert.NotContains(t, []string{"", "/*"}, find(method, address), "%s %s is not served", method, path)
				// Argo takes an empty last segment, and a path within an artifact.
				find(method, strings.TrimSuffix(address, "x"))
				find(method, strings.TrimSuffix(address, "/x"))
				if strings.HasPrefix(address, "/artifact-files/") {
					find(method, address+"/file")
				}
			}
		}
	}
	useCases := app.New(app.Config{})
	notREST := web.NewRoutes(useCases, web.Options{})
	dashboard.Mount(notREST, useCases, web.Options{})
	grpc.Mount(notREST, useCases, wire.Version{})
	for _, served := range table.All() {
		name := served.Method + " " + served.Pattern
		isOther := slices.ContainsFunc(notREST.All(), func(other *web.Route) bool { return other.Method+" "+other.Pattern == name })
		assert.True(t, argos[name] || served.Doc != nil || isOther, "%s is not Argo's, and needs a Describe", name)
	}
}
