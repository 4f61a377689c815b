package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// openLogs bounds the logs that one request reads at once. The others wait their turn.
const openLogs = 128

// LogEntry is one line of a pod's log.
type LogEntry struct {
	PodName string `json:"podName"`
	Content string `json:"content"`
}

// logRequest is the logs of one workflow, on their way to one caller.
type logRequest struct {
	*Server
	out        *sender
	state      *workflow.State
	podName    string
	grep       *regexp.Regexp
	timestamps bool
	options    corev1.PodLogOptions
}

func (s *Server) logs(ctx context.Context, r *http.Request, out *sender) error {
	request, err := readLogRequest(r)
	if err != nil {
		return err
	}
	listing, err := s.find(r, events.KindWorkflow, false)
	if err != nil {
		return err
	}
	request.Server, request.out = s, out
	if request.state, err = controller.LoadWorkflow(ctx, s.Store, listing.Stream); err != nil {
		return err
	}
	if err := out.open(); err != nil {
		return err
	}
	if request.options.Follow && !request.state.Finished() {
		return request.follow(ctx)
	}
	request.options.Follow = false
	for pods := range slices.Chunk(request.startedPods(request.state.Nodes), openLogs) {
		if err := request.sendInTimeOrder(ctx, pods); err != nil {
			return err
		}
	}
	return nil
}

func readLogRequest(r *http.Request) (*logRequest, error) {
	q := &queryReader{Values: r.URL.Query()}
	request := &logRequest{
		podName: cmp.Or(chi.URLParam(r, "pod"), q.Get("podName")), timestamps: q.boolean("logOptions.timestamps"),
		grep: parsed(q, "grep", regexp.Compile),
		options: corev1.PodLogOptions{
			Container: cmp.Or(q.Get("logOptions.container"), spec.MainContainer), Timestamps: true,
			Follow: q.boolean("logOptions.follow"), Previous: q.boolean("logOptions.previous"),
		},
	}
	for key, option := range map[string]**int64{
		"logOptions.tailLines": &request.options.TailLines, "logOptions.sinceSeconds": &request.options.SinceSeconds,
		"logOptions.limitBytes": &request.options.LimitBytes,
	} {
		if q.Get(key) != "" {
			*option = new(int64(q.count(key)))
		}
	}
	if since := q.time("logOptions.sinceTime"); !since.IsZero() {
		request.options.SinceTime = &metav1.Time{Time: since}
	} else if seconds := q.count("logOptions.sinceTime.seconds"); seconds > 0 {
		request.options.SinceTime = &metav1.Time{Time: time.Unix(int64(seconds), 0)}
	}
	if q.Get("selector") != "" {
		return nil, invalid("selector: not supported by Wakeline; name a pod, or use grep")
	}
	return request, q.err
}

// startedPods picks the wanted pods that may have a log.
func (l *logRequest) startedPods(nodes []*workflow.Node) (pods []pod.Ref) {
	for _, n := range nodes {
		if n.Pod != nil && n.Pod.UID != "" && n.Phase != events.Pending && (l.podName == "" || l.podName == n.Pod.Name) {
			pods = append(pods, pod.Ref{Owner: l.state.Owner(), Name: n.Pod.Name, UID: n.Pod.UID})
		}
	}
	return pods
}

// follow reads each pod's log from when the pod starts, and ends after the workflow does.
func (l *logRequest) follow(ctx context.Context) error {
	changes := l.Changes.subscribe(func(stream events.Stream) bool { return stream.UID == l.state.Stream.UID })
	defer changes.close()
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(openLogs)
	var err error
	for waiting, known := []*workflow.Node{}, 0; err == nil; {
		waiting, known = append(waiting, l.state.Nodes[known:]...), len(l.state.Nodes)
		for _, ref := range l.startedPods(waiting) {
			readers.Go(func() error { return l.sendInTimeOrder(ctx, []pod.Ref{ref}) })
		}
		waiting = slices.DeleteFunc(waiting, func(n *workflow.Node) bool { return n.Phase != events.Pending })
		if l.state.Finished() || !changes.wait(ctx, pollOne) {
			break
		}
		err = controller.CatchUp(ctx, l.Store, l.state.Stream.UID, l.state.Version, l.state.Apply)
	}
	return cmp.Or(readers.Wait(), err)
}

// sendInTimeOrder merges logs, each of which is in order already, holding one line of each.
func (l *logRequest) sendInTimeOrder(ctx context.Context, pods []pod.Ref) error {
	var open []*logReader
	for _, ref := range pods {
		log, err := l.Logs.Logs(ctx, ref, l.options)
		if errors.Is(err, controller.ErrNotFound) {
			continue
		} else if err != nil {
			return &Error{Code: codeUnavailable, Message: "the log of pod " + ref.Name + " cannot be read: " + err.Error()}
		}
		defer log.Close() //nolint:errcheck // It is only read.
		if reader := newLogReader(ref.Name, log); reader.next() {
			open = append(open, reader)
		}
	}
	for len(open) > 0 {
		first := slices.MinFunc(open, func(a, b *logReader) int { return a.at.Compare(b.at) })
		if l.grep == nil || l.grep.MatchString(first.text) {
			entry := LogEntry{PodName: first.pod, Content: first.text}
			if l.timestamps {
				entry.Content = first.at.Format(time.RFC3339Nano) + " " + first.text
			}
			if err := l.out.send(entry); err != nil {
				return err
			}
		}
		if !first.next() {
			if first.err != nil {
				return &Error{Code: codeUnavailable, Message: "the log of pod " + first.pod + " broke off: " + first.err.Error()}
			}
			open = slices.DeleteFunc(open, func(reader *logReader) bool { return reader == first })
		}
	}
	return nil
}
