package otlp

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const serviceName = "wakeline"

// Encode gives the body of one request.
func (c *Collector) Encode(spans []projections.TraceSpan) ([]byte, error) {
	scope := &trace.ScopeSpans{Scope: &common.InstrumentationScope{Name: serviceName, Version: c.version}}
	for _, span := range spans {
		scope.Spans = append(scope.Spans, spanOf(span))
	}
	service := projections.TraceAttributes{{Key: "service.name", Text: serviceName}, {Key: "service.version", Text: c.version}}
	encoded, err := proto.Marshal(&collector.ExportTraceServiceRequest{ResourceSpans: []*trace.ResourceSpans{{
		Resource: &resource.Resource{Attributes: attributesOf(service)}, ScopeSpans: []*trace.ScopeSpans{scope},
	}}})
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	compressor := gzip.NewWriter(&body)
	if _, err := compressor.Write(encoded); err != nil {
		return nil, err
	}
	err = compressor.Close()
	return body.Bytes(), err
}

func spanOf(span projections.TraceSpan) *trace.Span {
	const sampled = 1
	encoded := &trace.Span{
		TraceId: idOf(span.TraceID), SpanId: idOf(span.ID), ParentSpanId: idOf(span.Parent), TraceState: span.TraceState,
		Flags: sampled, Name: span.Name, Kind: trace.Span_SPAN_KIND_INTERNAL, Attributes: attributesOf(span.Attributes),
		StartTimeUnixNano: uint64(span.Start.UnixNano()), EndTimeUnixNano: uint64(span.End.UnixNano()),
	}
	switch {
	case span.Phase.Unsuccessful():
		encoded.Status = &trace.Status{Code: trace.Status_STATUS_CODE_ERROR, Message: span.Error}
	case span.Phase == events.Succeeded:
		encoded.Status = &trace.Status{Code: trace.Status_STATUS_CODE_OK}
	}
	return encoded
}

func idOf(text string) []byte {
	id, _ := hex.DecodeString(text) // Each is a hash, a UID, or from a traceparent that was checked.
	return id
}

func attributesOf(attributes projections.TraceAttributes) []*common.KeyValue {
	encoded := make([]*common.KeyValue, len(attributes))
	for i, attribute := range attributes {
		value := &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: attribute.Text}}
		if attribute.Number != nil {
			value.Value = &common.AnyValue_IntValue{IntValue: int64(*attribute.Number)}
		}
		encoded[i] = &common.KeyValue{Key: attribute.Key, Value: value}
	}
	return encoded
}
