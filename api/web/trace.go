package web

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/wakeline/wakeline/events"
)

// maxTraceState is how much W3C Trace Context asks to have passed on.
const maxTraceState = 512

// traceOf reads traceparent and tracestate, which gRPC sends as headers too. As the standard says, one that is not valid
// counts as absent.
func traceOf(header http.Header) events.Trace {
	parent := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.HeaderCarrier(header)))
	if !parent.IsValid() {
		return events.Trace{}
	}
	given := events.Trace{ID: parent.TraceID().String(), Parent: parent.SpanID().String(), Sampled: parent.IsSampled()}
	if state := parent.TraceState().String(); len(state) <= maxTraceState {
		given.State = state
	}
	return given
}
