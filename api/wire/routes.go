package wire

import (
	"net/url"
	"strings"

	"github.com/wakeline/wakeline/events"
)

const (
	// RunsRoute lists every run of a namespace, which follows it, or of all.
	RunsRoute = "/api/v1/runs/"
	// ArchiveRoute lists the workflows that have finished, live or not.
	ArchiveRoute = "/api/v1/archived-workflows"
	// SignInLink takes the code that `wakeline dev` prints as its parameter `code`.
	SignInLink = "/signin/link"
)

// A request's idempotency key is in the header, or for a client that can set none in the query.
const (
	KeyHeader    = "Idempotency-Key"
	KeyParameter = "idempotencyKey"
)

// plurals are the kinds as they stand in routes.
var plurals = map[events.Kind]string{
	events.KindWorkflow:        "workflows",
	events.KindCron:            "cron-workflows",
	events.KindTemplate:        "workflow-templates",
	events.KindClusterTemplate: "cluster-workflow-templates",
	events.KindBinding:         "workflow-event-bindings",
	events.KindNotifier:        "notifiers",
	events.KindLock:            "locks",
}

// Collection is the route of a kind's objects in a namespace, or in all if that is empty.
func Collection(kind events.Kind, namespace string) string {
	if kind == events.KindClusterTemplate {
		return "/api/v1/" + plurals[kind]
	}
	return "/api/v1/" + plurals[kind] + "/" + namespace
}

// EscapePath escapes all but the slashes.
func EscapePath(plain string) string { return strings.ReplaceAll(url.PathEscape(plain), "%2F", "/") }
