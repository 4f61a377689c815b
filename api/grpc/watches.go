package grpc

import (
	"encoding/json"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

type watchMethods struct {
	watches *app.Watches
	logs    *app.Logs
}

func (w watchMethods) mount(all service) {
	s := all.named(workflowService)
	s.add("WatchWorkflows", stream(encodeChange, w.workflows))
	s.add("WatchEvents", stream(encodeEvent, w.events))
	for _, name := range []string{"WorkflowLogs", "PodLogs"} {
		s.requiring("namespace", "name").add(name, stream(encodeLogLine, w.readLogs))
	}
}

// compressedFrom is the size from which a watch's message is compressed, once for all who watch. HTTP/2 costs several
// times what HTTP/1 does for each byte.
const compressedFrom = 64 << 10

func encodeChange(c *call, change app.WorkflowChange) (pieces, error) {
	object := c.answer.Field("object")
	encoded := c.encode(object.Message, change.Object)
	start := transcode.AppendText(nil, c.answer.Field("type").Number, string(change.Type))
	start = transcode.AppendStart(start, object.Number, len(encoded.Bytes))
	if len(encoded.Bytes) >= compressedFrom && c.acceptsGzip() {
		return pieces{encoded.compressedAfter(start)}, nil
	}
	return pieces{start, encoded.Bytes}.framed(), nil
}

func encodeEvent(c *call, event *corev1.Event) (pieces, error) {
	document, err := json.Marshal(event)
	if err != nil {
		return nil, err
	}
	return pieces{c.encode(c.answer, document).Bytes}.framed(), nil
}

// encodeLogLine replaces what is not UTF-8, as JSON does: most clients would refuse the message.
func encodeLogLine(c *call, line app.LogLine) (pieces, error) {
	encoded := transcode.AppendText(nil, c.answer.Field("content").Number, strings.ToValidUTF8(line.Content, "\ufffd"))
	return pieces{transcode.AppendText(encoded, c.answer.Field("podName").Number, line.PodName)}.framed(), nil
}

func (w watchMethods) workflows(c *call, r listRequest, out app.Sink[app.WorkflowChange]) error {
	selected, err := r.selection(events.KindWorkflow)
	if err != nil {
		return err
	}
	if c.acceptsGzip() {
		c.W.Header().Set("Grpc-Encoding", "gzip") // Each frame says whether it is compressed.
	}
	return w.watches.Workflows(c.Context(), c.Caller, app.WatchRequest{Selection: selected, Out: out})
}

func (w watchMethods) events(c *call, r listRequest, out app.Sink[*corev1.Event]) error {
	return w.watches.Events(c.Context(), c.Caller, app.EventsRequest{
		Namespace: r.Namespace, FieldSelector: r.ListOptions.FieldSelector, LabelSelector: r.ListOptions.LabelSelector, Out: out,
	})
}

type logsRequest struct {
	wire.PathFields
	PodName    string               `json:"podName"`
	LogOptions corev1.PodLogOptions `json:"logOptions"`
	Grep       string               `json:"grep"`
	Selector   string               `json:"selector"`
}

func (w watchMethods) readLogs(c *call, r logsRequest, out app.Sink[app.LogLine]) error {
	p, options := &parser{}, r.LogOptions
	if !app.IsText(r.PodName + options.Container) {
		return app.Invalid("podName, logOptions.container: holds NUL")
	}
	p.count("logOptions.tailLines", options.TailLines)
	p.count("logOptions.sinceSeconds", options.SinceSeconds)
	p.count("logOptions.limitBytes", options.LimitBytes)
	// A caller has no say in how the service reaches a kubelet.
	options.InsecureSkipTLSVerifyBackend = false
	request := app.LogsRequest{
		Ref: refOf(r.PathFields), PodName: r.PodName, Options: options, Out: out,
		Grep:     parsed(p, "grep", r.Grep, regexp.Compile),
		Selector: parsed(p, "selector", r.Selector, func(text string) (labels.Selector, error) { return labels.Parse(text) }),
	}
	if p.err != nil {
		return p.err
	}
	return w.logs.Read(c.Context(), c.Caller, request)
}
