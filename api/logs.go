package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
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
	// earlier asks for the pods that retries have replaced, in place of the current ones.
	earlier bool
	options corev1.PodLogOptions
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
	nodes := request.state.Nodes
	if request.earlier {
		nodes = earlierNodes(request.state.EarlierRuns)
	} else if request.options.Follow && !request.state.Finished() {
		return request.follow(ctx)
	}
	request.options.Follow = false
	for sources := range slices.Chunk(request.logsOf(nodes), openLogs) {
		if err := request.sendInTimeOrder(ctx, sources); err != nil {
			return err
		}
	}
	return nil
}

func readLogRequest(r *http.Request) (*logRequest, error) {
	q := &queryReader{Values: r.URL.Query()}
	request := &logRequest{
		podName: cmp.Or(chi.URLParam(r, "pod"), q.Get("podName")), timestamps: q.boolean("logOptions.timestamps"),
		grep: parsed(q, "grep", regexp.Compile), earlier: q.boolean("earlier"),
		options: corev1.PodLogOptions{
			Container: q.Get("logOptions.container"), Timestamps: true,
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

func earlierNodes(runs []workflow.EarlierRun) (nodes []*workflow.Node) {
	for _, run := range runs {
		nodes = append(nodes, run.Nodes...)
	}
	return nodes
}

type logSource struct {
	pod       pod.Ref
	container string
}

// logsOf picks the wanted pods that may have a log. Argo's clients work a pod's name out, and do not know
// that a retry changes it.
func (l *logRequest) logsOf(nodes []*workflow.Node) (sources []logSource) {
	for _, n := range nodes {
		if n.Pod == nil || n.Pod.UID == "" || n.Phase == events.Pending ||
			l.podName != "" && l.podName != n.Pod.Name && l.podName != l.state.FirstPodName(n) {
			continue
		}
		for _, container := range l.containersOf(n) {
			sources = append(sources, logSource{pod.Ref{Owner: l.state.Owner(), Name: n.Pod.Name, UID: n.Pod.UID}, container})
		}
	}
	return sources
}

// containersOf gives all of a containerSet's members, unless the request names one. The argo CLI always names main.
func (l *logRequest) containersOf(n *workflow.Node) []string {
	var members []string
	for _, child := range n.Children {
		members = append(members, strings.TrimPrefix(child.Name, n.Name+"."))
	}
	wanted := l.options.Container
	if len(members) > 0 && (wanted == "" || wanted == spec.MainContainer && !slices.Contains(members, wanted)) {
		return members
	}
	return []string{cmp.Or(wanted, spec.MainContainer)}
}

// follow reads each pod's log from when the pod starts, and ends after the workflow does.
func (l *logRequest) follow(ctx context.Context) error {
	changes := l.Changes.subscribe(func(stream events.Stream) bool { return stream.UID == l.state.Stream.UID })
	defer changes.close()
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(openLogs)
	var err error
	opened := map[logSource]bool{}
	for waiting, known, runs := []*workflow.Node{}, 0, len(l.state.EarlierRuns); err == nil; {
		if replaced := l.state.EarlierRuns[runs:]; len(replaced) > 0 {
			// It finished and was retried between two looks, so its nodes have changed places.
			waiting, known, runs = earlierNodes(replaced), 0, len(l.state.EarlierRuns)
		}
		waiting, known = append(waiting, l.state.Nodes[known:]...), len(l.state.Nodes)
		for _, source := range l.logsOf(waiting) {
			if !opened[source] {
				opened[source] = true
				readers.Go(func() error { return l.sendInTimeOrder(ctx, []logSource{source}) })
			}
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
func (l *logRequest) sendInTimeOrder(ctx context.Context, sources []logSource) error {
	var open []*logReader
	for _, source := range sources {
		ref, options := source.pod, l.options
		options.Container = source.container
		log, err := l.Logs.Logs(ctx, ref, options)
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
