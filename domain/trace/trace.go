// Package trace gives the spans of a workflow their IDs. These follow from its history, so a step can be told its
// parent long before that is exported, and any replica exports the same spans.
package trace

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/wakeline/wakeline/events"
)

// The variables in which OpenTelemetry passes a context to a process.
const (
	ParentVariable = "TRACEPARENT"
	StateVariable  = "TRACESTATE"
)

// Admit decides whether a new workflow's spans are exported. It follows the submitter's choice of what to sample.
func Admit(given events.Trace, hasCollector bool) events.Trace {
	given.Exported = hasCollector && (given.Parent == "" || given.Sampled)
	return given
}

// Run is one run of a workflow. Each retry of the workflow begins another, in the same trace.
type Run struct {
	events.Trace
	UID     string
	Retries int
}

// TraceID is the submitter's, or else the workflow's UID.
func (r Run) TraceID() string { return cmp.Or(r.ID, strings.ReplaceAll(r.UID, "-", "")) }

// SpanID is that of the node of a name, or for "" that of the run.
func (r Run) SpanID(node string) string { return idOf(r.UID, r.Retries, node) }

// WaitID is that of the nth wait within a span.
func WaitID(spanID string, n int) string { return idOf(spanID, n, "") }

func idOf(within string, number int, name string) string {
	// A name that is not UTF-8 reads so once it has been stored.
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%s", within, number, string([]rune(name))))
	return hex.EncodeToString(sum[:8])
}

// Variables put a step's own spans under its node's. If that is not exported, they go under the submitter's.
func (r Run) Variables(node string) map[string]string {
	if !r.Exported && r.Parent == "" {
		return nil
	}
	parent, flags := r.Parent, "00"
	if r.Exported {
		parent = r.SpanID(node)
	}
	if r.Exported || r.Sampled {
		flags = "01"
	}
	variables := map[string]string{ParentVariable: "00-" + r.TraceID() + "-" + parent + "-" + flags}
	if r.State != "" {
		variables[StateVariable] = r.State
	}
	return variables
}
