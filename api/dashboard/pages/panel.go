package pages

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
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
	Artifacts              []Artifact
	Actions                []Action
	// Hindrance says why a failed step cannot be mended.
	Hindrance              string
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
		from := pinnedLink(r.Frame, r.state, r.state.Definition.Templates[n.Origin])
		p.Facts = append(p.Facts, Field{"From", from.Text, from.Href})
	}
	p.Facts = append(p.Facts, r.locksOf(r.selected.Node)...)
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
	p.Artifacts = r.artifactsOf(n)
	if !r.isPast {
		p.Actions, p.Hindrance = mendingOf(r.Frame, r.outlook, n)
		p.Actions = append(p.Actions, approvalOf(r.Frame, r.outlook, n, "panel")...)
	}
	if (n.Pod != nil || n.Type == events.NodeContainer) && r.MayReadLogs() {
		p.Log, p.WholeLog = r.log(""), r.With("tab", "logs")
	}
}

// locksOf leads to those that a node holds or waits for, or with nil the workflow.
func (r *run) locksOf(n *history.Node) (fields []Field) {
	for _, request := range r.state.Locks.InOrder() {
		for i := 0; request.Node == n && i < len(request.Names); i++ {
			name := lock.ParseName(request.Names[i])
			field := Field{Name: "Waits for", Value: name.String(), Href: r.Of(name.Stream())}
			if request.Held {
				field.Name = "Holds"
			}
			fields = append(fields, field)
		}
	}
	return fields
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
