package pages

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

const (
	// mostLogs is how many steps' logs are shown as one.
	mostLogs = 200
	// mostLines is how many a browser keeps. It asks for one more, and so knows that a log is cut.
	mostLines = 5_000
)

// Log is a stream for the browser to read. It starts again if its ID changes. Without a Route, Note says why.
type Log struct {
	ID, Route, Download, Note string
	MostLines                 int
	// Of is the part that it belongs to. That of a whole workflow has Steps instead, by their pods' names.
	Of         Link
	Steps      []Field
	Containers []Link
	// Search is the text that each line has, if there is one.
	Search string
}

// log is the selected part's if that has a pod, and otherwise the whole workflow's.
func (r *run) log(search string) *Log {
	if r.selected != nil && r.selected.Latest().Node != nil {
		n, container := r.selected.Latest().Node, r.Query.Get("container")
		if n.Type == events.NodeContainer {
			n, container = n.Parent, n.DisplayName
		}
		if n.Pod != nil {
			return r.logOfStep(n, container, search)
		}
	}
	if len(r.state.EarlierRuns) < len(r.latest.EarlierRuns) {
		return &Log{Note: "The workflow has been retried since this event. Choose a step in the graph to read its log of that time."}
	}
	whole := r.newLog(search)
	whole.ID += "-" + strconv.Itoa(len(r.latest.EarlierRuns))
	for _, n := range r.latest.Nodes {
		if len(whole.Steps) > mostLogs {
			const note = "This workflow has too many steps to show their logs as one. Choose a step in the graph."
			return &Log{Note: note, Download: whole.Download}
		} else if n.Pod != nil {
			whole.Steps = append(whole.Steps, Field{Name: n.Pod.Name, Value: cut(60, shortened(r.state.Stream, n.ShortName()))})
		}
	}
	return whole
}

func (r *run) logOfStep(n *history.Node, container, search string) *Log {
	containers := slices.Sorted(maps.Keys(n.Images()))
	if !slices.Contains(containers, container) && r.selected.Latest().Node == n {
		container = ""
	}
	log := r.newLog(search, "podName", n.Pod.Name, "logOptions.container", container, "earlier", strconv.FormatBool(r.runOf(n) != ""))
	log.Of = Link{Text: cut(100, r.selected.Latest().Label), Href: r.With("node", "", "nodeId", "", "container", "")}
	if len(containers) > 1 && r.selected.Latest().Node == n {
		for _, name := range containers {
			isShown := name == container || (container == "" && name == "main" && len(n.Children) == 0)
			log.Containers = append(log.Containers, Link{name, r.With("container", name), isShown})
		}
	}
	return log
}

// newLog has the server search the whole log, and not only the end that is shown.
func (r *run) newLog(search string, pairs ...string) *Log {
	stream := r.state.Stream
	download := r.To(pathOf(stream)+"/log", slices.Concat(pairs, []string{"uid", stream.UID})...)
	log := &Log{MostLines: mostLines, Search: search, Download: download}
	pairs = append(pairs, "logOptions.follow", "true", "logOptions.timestamps", "true")
	if search == "" {
		pairs = append(pairs, "logOptions.tailLines", strconv.Itoa(mostLines+1))
	} else {
		pairs = append(pairs, "grep", "(?i)"+regexp.QuoteMeta(search))
	}
	log.Route = r.route(stream, "log", pairs...)
	log.ID = fmt.Sprintf("log-%.6x", sha256.Sum256([]byte(log.Route)))
	return log
}
