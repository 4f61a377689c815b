package pages

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const linesOfPanel = 50

// Panel is all about one part.
type Panel struct {
	Look
	Label, Message, Took   string
	Began                  time.Time
	Close, Open, WholeLog  string
	Around                 Link
	Facts, Inputs, Outputs []Field
	Artifacts              []Field
	Actions                []Action
	Links                  []projections.OutsideLink
	Attempts, Hooks, Parts []Line
	Meter                  Meter
	Pager                  Pager
	Log                    *Log
}

// Line is a part in a list.
type Line struct {
	Look
	Label, Href, Took, Message string
	Current                    bool
}

// Log is a stream for the browser to read. It starts again if its ID changes. Without a Route, Note says why.
type Log struct {
	ID, Route, Note string
	// Of is the part that it belongs to. That of a whole workflow has Steps instead, by their pods' names.
	Of    Link
	Steps []Field
}

func (r *run) panel() *Panel {
	part := r.selected
	if part == nil {
		return nil
	}
	p := &Panel{
		Look: lookOfPart(part), Label: cut(300, part.Label), Took: elapsed(part.Began, part.Ended, r.now),
		Began: part.Began,
		Close: r.With("node", "", "nodeId", "", "items", ""), Hooks: r.linesOf(part.Hooks),
		Attempts: r.linesOf(part.Attempts),
	}
	if around := part.Parent; around != r.graph.Top && around != r.root {
		p.Around = Link{Text: cut(60, around.Label), Href: r.hrefOf(around)}
		if slices.Contains(around.Attempts, part) {
			p.Attempts = r.linesOf(around.Attempts)
		}
	}
	if len(part.Parts) > 0 {
		shown, pager := paged(r.Address, "items", projections.ByUrgency(part.Parts), linesOfPanel)
		p.Parts, p.Pager, p.Meter = r.linesOf(shown), pager, meterOf(part.Tally())
		if part != r.root {
			p.Open = r.With("root", part.Key)
		}
	}
	if part.Template != "" {
		p.Facts = append(p.Facts, Field{Name: "Template", Value: part.Template})
	}
	if n := part.Latest().Node; n != nil {
		p.Message = cut(longestValue, part.Node.Message)
		r.describe(p, n)
	}
	return p
}

func (r *run) describe(p *Panel, n *history.Node) {
	fact := func(name, value string) {
		if value != "" {
			p.Facts = append(p.Facts, Field{Name: name, Value: value})
		}
	}
	if n.Origin.Name != "" {
		stored := events.Stream{Kind: n.Origin.Kind, Namespace: r.state.Stream.Namespace, Name: n.Origin.Name}
		p.Facts = append(p.Facts, Field{"From", stored.Name, r.Of(stored)})
	}
	if n.Pod != nil {
		p.Facts = append(p.Facts, placeOf(n.Pod)...)
		p.Links = r.Additions.LinksOf(r.state, n, r.now)
	}
	fact("Host", n.Host)
	if seconds := r.state.Timing.EstimatedSeconds(n); seconds > 0 {
		fact("Usually takes", duration(time.Duration(seconds)*time.Second))
	}
	for _, container := range slices.Sorted(maps.Keys(n.ImageIDs())) {
		fact("Image of "+container, n.ImageIDs()[container])
	}
	if n.Pod != nil {
		fact("Requests", projections.RequestsText(n.Pod.Footprint.Requests))
	}
	if n.ExitCode != nil {
		fact("Exit code", strconv.Itoa(*n.ExitCode))
	}
	if n.Memo != nil {
		fact(map[bool]string{true: "Cache hit", false: "Cache miss"}[n.Memo.Hit], n.Memo.Cache+"/"+n.Memo.Key)
	}
	p.Inputs, p.Outputs = fieldsOf(n.Inputs), fieldsOf(n.Outputs.Parameters)
	if n.Outputs.Result != nil {
		p.Outputs = append(p.Outputs, Field{Name: "result", Value: cut(longestValue, *n.Outputs.Result)})
	}
	p.Artifacts = append(r.artifactsOf(n, "input", n.InputArtifacts), r.artifactsOf(n, "output", n.Outputs.Artifacts)...)
	if !r.isPast {
		p.Actions = approvalOf(r.Frame, r.outlook, n, "panel")
	}
	if (n.Pod != nil || n.Type == events.NodeContainer) && r.MayReadLogs() {
		p.Log, p.WholeLog = r.log(), r.With("tab", "logs")
	}
}

// placeOf says where a step runs.
func placeOf(p *history.Pod) []Field {
	if !p.IsShared() {
		return []Field{{Name: "Pod", Value: p.Name}}
	}
	among := "this workflow"
	if p.Pool.NamespaceWide {
		among = "the namespace"
	}
	return []Field{
		{Name: "Worker", Value: cmp.Or(p.Worker, "none")},
		{Name: "Pool", Value: p.Pool.ID + ", for the steps of " + among},
		{Name: "Name of its log", Value: p.Name},
	}
}

func (r *run) artifactsOf(n *history.Node, direction string, artifacts []events.Artifact) (fields []Field) {
	for _, artifact := range artifacts {
		field := Field{Name: direction, Value: artifact.Name}
		if direction == "output" && slices.Contains(n.DeletedArtifacts, artifact.Name) {
			field.Value += " (deleted)"
		} else if !r.isReplaced(n) {
			stream := r.state.Stream
			field.Href = r.To("/artifact-files/" + stream.Namespace + "/archived-workflows/" + stream.UID + "/" +
				url.PathEscape(n.ID) + "/" + direction + "s/" + url.PathEscape(artifact.Name))
		}
		fields = append(fields, field)
		if artifact.Size != nil {
			fields = append(fields, Field{Name: "size", Value: projections.SizeText(artifact.Size)})
		}
		if artifact.SHA256 != "" {
			fields = append(fields, Field{Name: "SHA-256", Value: artifact.SHA256})
		}
	}
	return fields
}

func (r *run) linesOf(parts []*projections.Part) (lines []Line) {
	for _, part := range parts[max(0, len(parts)-linesOfPanel):] {
		line := Line{
			Look: lookOfPart(part), Label: cut(200, part.Label), Href: r.hrefOf(part),
			Took: elapsed(part.Began, part.Ended, r.now), Current: part == r.selected,
		}
		if n := part.Latest().Node; n != nil {
			line.Message = cut(200, n.Message)
		}
		lines = append(lines, line)
	}
	return lines
}

// mostLogs is how many steps' logs are shown as one.
const mostLogs = 200

// log is the selected part's if that has a pod, and otherwise the whole workflow's.
func (r *run) log() *Log {
	s := r.state
	options := []string{"logOptions.follow", "true", "logOptions.timestamps", "true", "logOptions.tailLines", "2000"}
	if r.selected != nil && r.selected.Latest().Node != nil {
		n, container := r.selected.Latest().Node, ""
		if n.Type == events.NodeContainer {
			n, container = n.Parent, n.DisplayName
		}
		if n.Pod != nil {
			options = append(
				options, "podName", n.Pod.Name, "logOptions.container", container, "earlier",
				strconv.FormatBool(r.isReplaced(n)),
			)
			whole := Link{Text: cut(100, r.selected.Latest().Label), Href: r.With("node", "", "nodeId", "")}
			return &Log{ID: "log-" + n.Pod.Name + "-" + container, Route: r.route(s.Stream, "log", options...), Of: whole}
		}
	}
	whole := &Log{ID: "log-" + strconv.Itoa(len(r.latest.EarlierRuns)), Route: r.route(s.Stream, "log", options...)}
	for _, n := range r.latest.Nodes {
		if len(whole.Steps) > mostLogs {
			return &Log{Note: "This workflow has too many steps to show their logs as one. Choose a step in the graph."}
		} else if n.Pod != nil {
			whole.Steps = append(whole.Steps, Field{Name: n.Pod.Name, Value: cut(60, shortened(s.Stream, n.ShortName()))})
		}
	}
	return whole
}

// isReplaced reports whether a retry of the workflow has since made the node anew, or taken it out.
func (r *run) isReplaced(n *history.Node) bool {
	now := r.latest.Node(n.Name)
	return now == nil || !now.StartedAt.Equal(n.StartedAt)
}
