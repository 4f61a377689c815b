package rest

import (
	"cmp"
	"net"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

type watchRoutes struct {
	watches *app.Watches
	logs    *app.Logs
}

func (w watchRoutes) mount(routes *web.Routes) {
	for _, namespace := range allAndOne {
		routes.Get("/api/v1/workflow-events/"+namespace, stream(encodeChange, w.workflows))
		routes.Get("/api/v1/stream/events/"+namespace, stream(asResult, w.events))
	}
	for _, log := range []string{"/log", "/{pod}/log"} {
		routes.Get(member(events.KindWorkflow)+log, stream(encodeLogLine, w.readLogs))
	}
}

// encodeChange writes a wire.WatchEvent around its object. Copying that would hold megabytes for each slow reader.
func encodeChange(change app.WorkflowChange) (net.Buffers, error) {
	return net.Buffers{[]byte(`{"result":{"type":"` + change.Type + `","object":`), change.Object, []byte("}}")}, nil
}

func encodeLogLine(line app.LogLine) (net.Buffers, error) { return asResult(wire.LogEntry(line)) }

func (w watchRoutes) workflows(c *web.Call, out app.Sink[app.WorkflowChange]) error {
	selected, err := readSelection(c, events.KindWorkflow, c.Namespace())
	if err != nil {
		return err
	}
	return w.watches.Workflows(c.Context(), c.Caller, app.WatchRequest{Selection: selected, Out: out})
}

func (w watchRoutes) events(c *web.Call, out app.Sink[*corev1.Event]) error {
	q := c.Query()
	return w.watches.Events(c.Context(), c.Caller, app.EventsRequest{
		Namespace: c.Namespace(), Out: out,
		FieldSelector: q.Get("listOptions.fieldSelector"), LabelSelector: q.Get("listOptions.labelSelector"),
	})
}

func (w watchRoutes) readLogs(c *web.Call, out app.Sink[app.LogLine]) error {
	q := c.Query()
	request := app.LogsRequest{
		Ref: c.Ref(), PodName: cmp.Or(c.Param("pod"), q.Get("podName")), Earlier: q.Bool("earlier"),
		Grep:     web.Parsed(q, "grep", regexp.Compile),
		Selector: web.Parsed(q, "selector", func(text string) (labels.Selector, error) { return labels.Parse(text) }),
		Options:  readLogOptions(q), Out: out,
	}
	if q.Err != nil {
		return q.Err
	}
	return w.logs.Read(c.Context(), c.Caller, request)
}

func readLogOptions(q *web.Query) corev1.PodLogOptions {
	count := func(key string) *int64 {
		if q.Get(key) == "" {
			return nil
		}
		return new(int64(q.Count(key)))
	}
	options := corev1.PodLogOptions{
		Container: q.Get("logOptions.container"), Timestamps: q.Bool("logOptions.timestamps"),
		Follow: q.Bool("logOptions.follow"), Previous: q.Bool("logOptions.previous"),
		TailLines: count("logOptions.tailLines"), SinceSeconds: count("logOptions.sinceSeconds"),
		LimitBytes: count("logOptions.limitBytes"),
	}
	if name := q.Get("logOptions.stream"); name != "" {
		options.Stream = &name
	}
	since, seconds := q.Time("logOptions.sinceTime"), q.Count("logOptions.sinceTime.seconds")
	switch {
	case !since.IsZero():
		options.SinceTime = &metav1.Time{Time: since}
	case seconds > 0:
		options.SinceTime = &metav1.Time{Time: time.Unix(int64(seconds), 0)}
	}
	return options
}
