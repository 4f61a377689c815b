package app

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// logSource is one container's log, and what the history says of where it is.
type logSource struct {
	pod       pod.Ref
	container string
	// onlySaved says that the pod has been deleted, or has no more than was saved.
	onlySaved bool
	// problem says what is missing from the saved log of a step that ended at endedAt.
	problem string
	endedAt time.Time
	// progress is set for a step in a worker, whose saved log is all that it has. isGrowing says that the step runs.
	progress  *logProgress
	isGrowing bool
}

// logPicker finds the logs that a request wants as a workflow comes to have them, each once. That of a step in a worker
// it gives again while the step runs, and a last time at its end.
type logPicker struct {
	request LogsRequest
	picked  map[[2]string]bool
	// growing has how far the logs of the steps that run in workers have been read, which were last given at polledAt.
	growing  map[string]*logProgress
	polledAt time.Time

	// run is the fold that the rest counts in: seen of its nodes have been looked at, replaced had left it by then, and
	// pending have no log yet.
	run            *workflow.State
	seen, replaced int
	pending        []*history.Node
}

func newLogPicker(request LogsRequest) *logPicker {
	return &logPicker{request: request, picked: map[[2]string]bool{}, growing: map[string]*logProgress{}}
}

func (p *logPicker) pickNew(f *folded) (sources []logSource) {
	earlier, nodes := f.run.EarlierNodes(), f.run.Workflow.Nodes
	switch {
	case p.request.Earlier:
		// The first run's pod has the very name that Argo's clients give every run's.
		isNamed := func(n *history.Node) bool { return n.Pod != nil && n.Pod.Name == p.request.PodName }
		if at := slices.IndexFunc(earlier, isNamed); at >= 0 {
			earlier = earlier[at : at+1]
		}
		return p.logsOf(f, earlier)
	case p.run != f.run:
		p.run, p.pending, p.seen, p.replaced = f.run, nil, 0, len(earlier)
	case len(earlier) > p.replaced:
		// A retry has taken nodes out of the tree since the last call, so the others have changed places.
		p.pending, p.seen, p.replaced = earlier[p.replaced:], 0, len(earlier)
	}
	p.pending, p.seen = append(p.pending, nodes[p.seen:]...), len(nodes)
	isPollDue := time.Since(p.polledAt) >= pollSavedLog
	for _, source := range p.logsOf(f, p.pending) {
		switch key := [2]string{source.pod.Name, source.container}; {
		case p.picked[key]:
		case source.isGrowing:
			p.growing[source.pod.Name] = source.progress
			if isPollDue {
				sources, p.polledAt = append(sources, source), time.Now()
			}
		default:
			p.picked[key] = true
			delete(p.growing, source.pod.Name)
			sources = append(sources, source)
		}
	}
	p.pending = slices.DeleteFunc(p.pending, func(n *history.Node) bool { return !mayHaveMoreLog(n) })
	return sources
}

// mayHaveMoreLog reports whether a node has to be looked at again. A worker may hand its step back, for a pod of its own.
func mayHaveMoreLog(n *history.Node) bool {
	return n.Phase == events.Pending || !n.Finished() && n.Pod != nil && (n.Pod.IsShared() || n.Pod.UID == "")
}

// patience is how long a follower may wait for a commit before it picks again.
func (p *logPicker) patience() time.Duration {
	if len(p.growing) > 0 {
		return pollSavedLog
	}
	return pollOne
}

// wants reports whether a node's pod is asked for and may have a log. Argo's clients work a pod's name out, and do not
// know that a retry changes it.
func (p *logPicker) wants(run *workflow.State, n *history.Node) bool {
	name, selector := p.request.PodName, p.request.Selector
	return n.Pod != nil && n.Pod.UID != "" && n.Phase != events.Pending &&
		(name == "" || name == n.Pod.Name || name == run.ArgoPodName(n)) &&
		(selector == nil || selector.Matches(run.PodLabels(n)))
}

func (p *logPicker) logsOf(f *folded, nodes []*history.Node) (sources []logSource) {
	wanted := p.request.Options.Container
	for _, n := range nodes {
		if !p.wants(f.run, n) {
			continue
		}
		ref := pod.Ref{Owner: f.run.Owner(), Name: n.Pod.Name, UID: n.Pod.UID}
		var members []string
		for _, child := range n.Children {
			members = append(members, strings.TrimPrefix(child.Name, n.Name+"."))
		}
		// A sidecar may write on after its log is saved, and some containers' logs are not saved at all.
		isOfStep := cmp.Or(wanted, spec.MainContainer) == spec.MainContainer || slices.Contains(members, wanted)
		onlySaved := isOfStep && f.savedWhole[ref.Name] || f.onlySaved[ref.Name]
		for i, container := range containersOf(members, wanted) {
			source := logSource{pod: ref, container: container, onlySaved: onlySaved}
			if isOfStep && i == 0 {
				source.problem, source.endedAt = n.Pod.LogProblem, n.FinishedAt
			}
			if n.Pod.IsShared() {
				source.onlySaved, source.isGrowing = true, !n.Finished() && !f.run.Finished()
				source.progress = cmp.Or(p.growing[ref.Name], &logProgress{})
			}
			sources = append(sources, source)
		}
	}
	return sources
}

// containersOf gives all of a containerSet's members, unless the request names one. The argo CLI always names main.
func containersOf(members []string, wanted string) []string {
	if len(members) > 0 && (wanted == "" || wanted == spec.MainContainer && !slices.Contains(members, wanted)) {
		return members
	}
	return []string{cmp.Or(wanted, spec.MainContainer)}
}
