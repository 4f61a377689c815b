package api

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const (
	// openLogs bounds the logs that one request reads at once. The others wait their turn.
	openLogs = 128
	// openingLogs is how many of them it asks for at once.
	openingLogs = 8
	// logBatchBytes is how much is gathered for one write, while more is at hand.
	logBatchBytes = 32 << 10
)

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
	selector   labels.Selector
	timestamps bool
	// limitBytes is not left to Kubernetes, which would count the timestamps that the merge needs.
	limitBytes int
	// deleted has the pods that are gone, and saved those whose steps' logs are saved with all that the pods still have.
	deleted, saved map[string]bool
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
	request.Server, request.out, request.state = s, out, workflow.New(listing.Stream)
	if err := request.catchUp(ctx); err != nil {
		return err
	}
	if err := out.open(); err != nil {
		return err
	}
	nodes := request.state.Workflow.Nodes
	if request.earlier {
		nodes = request.state.EarlierNodes()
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

func (l *logRequest) catchUp(ctx context.Context) error {
	return controller.CatchUp(ctx, l.Store, l.state.Stream.UID, l.state.Version, func(record events.Record) {
		l.state.Apply(record)
		switch e := record.Event.(type) {
		case events.LogSaved:
			l.saved[e.Pod] = e.Rotated || (!e.Cut && e.Problem == "")
		case events.PodDeleted:
			l.deleted[e.Pod] = true
		}
	})
}

func readLogRequest(r *http.Request) (*logRequest, error) {
	q := &queryReader{Values: r.URL.Query()}
	request := &logRequest{
		podName: cmp.Or(chi.URLParam(r, "pod"), q.Get("podName")), timestamps: q.boolean("logOptions.timestamps"),
		grep: parsed(q, "grep", regexp.Compile), earlier: q.boolean("earlier"), limitBytes: cmp.Or(q.count("logOptions.limitBytes"), math.MaxInt),
		selector: parsed(q, "selector", func(text string) (labels.Selector, error) { return labels.Parse(text) }),
		deleted:  map[string]bool{}, saved: map[string]bool{},
		options: corev1.PodLogOptions{
			Container: q.Get("logOptions.container"), Timestamps: true,
			Follow: q.boolean("logOptions.follow"), Previous: q.boolean("logOptions.previous"),
		},
	}
	for key, option := range map[string]**int64{
		"logOptions.tailLines": &request.options.TailLines, "logOptions.sinceSeconds": &request.options.SinceSeconds,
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
	if cmp.Or(q.Get("logOptions.stream"), corev1.LogStreamAll) != corev1.LogStreamAll {
		return nil, invalid("logOptions.stream: only All is supported")
	}
	// Kubernetes would refuse these, which would look like a pod without a log.
	if seconds := request.options.SinceSeconds; seconds != nil && (*seconds == 0 || request.options.SinceTime != nil) {
		return nil, invalid("logOptions.sinceSeconds: must be above 0, and cannot be combined with sinceTime")
	}
	return request, q.err
}

// logsOf picks the wanted pods that may have a log. Argo's clients work a pod's name out, and do not know
// that a retry changes it.
func (l *logRequest) logsOf(nodes []*history.Node) (sources []logSource) {
	for _, n := range nodes {
		if n.Pod == nil || n.Pod.UID == "" || n.Phase == events.Pending ||
			l.podName != "" && l.podName != n.Pod.Name && l.podName != l.state.ArgoPodName(n) ||
			l.selector != nil && !l.selector.Matches(l.state.PodLabels(n)) {
			continue
		}
		ref := pod.Ref{Owner: l.state.Owner(), Name: n.Pod.Name, UID: n.Pod.UID}
		// A sidecar may write on after its log is saved, and some containers' logs are not saved at all.
		isOfStep := cmp.Or(l.options.Container, spec.MainContainer) == spec.MainContainer ||
			slices.ContainsFunc(n.Children, func(member *history.Node) bool { return member.Name == n.Name+"."+l.options.Container })
		for i, container := range l.containersOf(n) {
			source := logSource{pod: ref, container: container, onlySaved: (isOfStep && l.saved[ref.Name]) || l.deleted[ref.Name]}
			if isOfStep && i == 0 {
				source.problem, source.endedAt = n.Pod.LogProblem, n.FinishedAt
			}
			sources = append(sources, source)
		}
	}
	return sources
}

// containersOf gives all of a containerSet's members, unless the request names one. The argo CLI always names main.
func (l *logRequest) containersOf(n *history.Node) []string {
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
	opened := map[[2]string]bool{}
	for waiting, known, removed := []*history.Node{}, 0, len(l.state.EarlierNodes()); err == nil; {
		if earlier := l.state.EarlierNodes(); len(earlier) > removed {
			// A retry has taken nodes out of the tree between two looks, so the others have changed places.
			waiting, known, removed = earlier[removed:], 0, len(earlier)
		}
		waiting, known = append(waiting, l.state.Workflow.Nodes[known:]...), len(l.state.Workflow.Nodes)
		for _, source := range l.logsOf(waiting) {
			if key := [2]string{source.pod.Name, source.container}; !opened[key] {
				opened[key] = true
				readers.Go(func() error { return l.sendInTimeOrder(ctx, []logSource{source}) })
			}
		}
		waiting = slices.DeleteFunc(waiting, func(n *history.Node) bool { return n.Phase != events.Pending })
		if l.state.Finished() || !changes.wait(ctx, pollOne) {
			break
		}
		err = l.catchUp(ctx)
	}
	return cmp.Or(readers.Wait(), err)
}

// sendInTimeOrder merges logs, each of which is in order already, holding one line of each.
func (l *logRequest) sendInTimeOrder(ctx context.Context, sources []logSource) error {
	open := make([]*logReader, len(sources))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var opening errgroup.Group
	opening.SetLimit(openingLogs)
	for i, source := range sources {
		opening.Go(func() (err error) { open[i], err = l.open(ctx, source); return err })
	}
	err := opening.Wait()
	open = slices.DeleteFunc(open, func(reader *logReader) bool { return reader == nil })
	for _, reader := range open {
		defer reader.Close() //nolint:errcheck // It is only read.
	}
	if err != nil {
		return err
	}
	return l.merge(open)
}

func (l *logRequest) merge(readers []*logReader) (failure error) {
	// ended says so of a reader that has no more lines.
	ended := func(reader *logReader) bool {
		more := reader.given < l.limitBytes && reader.next()
		if reader.err != nil {
			failure = &Error{Code: codeUnavailable, Message: "the log of pod " + reader.pod + " broke off: " + reader.err.Error()}
		}
		return !more
	}
	var batch []byte
	for readers = slices.DeleteFunc(readers, ended); len(readers) > 0 && failure == nil; {
		first := slices.MinFunc(readers, func(a, b *logReader) int { return a.at.Compare(b.at) })
		if batch = l.appendLine(batch, first); len(batch) >= logBatchBytes || len(batch) > 0 && l.options.Follow && first.mayBlock() {
			if err := l.out.write("%s", batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
		if ended(first) {
			readers = slices.DeleteFunc(readers, func(reader *logReader) bool { return reader == first })
		}
	}
	return cmp.Or(l.out.write("%s", batch), failure)
}

// appendLine adds the reader's current line, if the caller wants it.
func (l *logRequest) appendLine(batch []byte, reader *logReader) []byte {
	if l.grep != nil && !l.grep.MatchString(reader.text) {
		return batch
	}
	content := reader.text
	if l.timestamps {
		content = reader.at.Format(time.RFC3339Nano) + " " + content
	}
	content = content[:min(len(content), l.limitBytes-reader.given)]
	reader.given += len(content) + len("\n")
	encoded, _ := json.Marshal(StreamLine[LogEntry]{Result: LogEntry{PodName: reader.pod, Content: content}}) // Strings always encode.
	before, after := l.out.framing()
	return append(append(append(batch, before...), encoded...), after...)
}
