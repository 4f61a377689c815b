package pages

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// run is a workflow at the version that its page shows.
type run struct {
	Frame
	// latest is the state at the end of the history, whichever version is shown.
	state, latest *history.Workflow
	outlook       outlook
	records       []events.Record
	now           time.Time
	isPast        bool
	// isPreview says that there is no workflow, only the parts of a draft.
	isPreview bool

	graph *projections.Graph
	// root is the part whose inside is shown. selected may be nil.
	root, selected *projections.Part
}

func runOf(f Frame, source Run) *run {
	r := &run{Frame: f, outlook: outlook{source.State}, records: source.History, now: f.Now}
	r.latest = r.outlook.History()
	shape := r.latest
	if at := f.Number("at"); at > 0 && at < len(r.records) {
		// A retry takes nodes out, so the shape is the one that the workflow had before the next.
		if next := slices.IndexFunc(r.records[at:], isRetry); next >= 0 {
			shape = history.Fold(shape.Stream, r.records[:at+next])
		}
		r.records, r.now, r.isPast = r.records[:at], r.records[at-1].Time, true
		r.outlook = outlookAfter(shape.Stream, r.records)
	}
	r.state = r.outlook.History()
	r.graph = projections.GraphOf(shape, r.state)
	r.selected = r.graph.Find(cmp.Or(f.Query.Get("node"), f.Query.Get("nodeId")))
	r.root = r.graph.Find(f.Query.Get("root"))
	if top := r.graph.Top; r.root == nil || len(r.root.Parts) == 0 {
		r.root = top
		if len(top.Parts) == 1 && len(top.Parts[0].Parts) > 0 {
			r.root = top.Parts[0]
		}
	}
	return r
}

func isRetry(record events.Record) bool {
	switch record.Event.(type) {
	case events.WorkflowRetried, events.NodesRetried:
		return true
	}
	return false
}

// hrefOf selects a part. A fold selects what it is inside, whose panel lists them all.
func (r *run) hrefOf(part *projections.Part) string {
	if isFold(part) && part.Parent != nil {
		part = part.Parent
	}
	pairs := []string{"node", part.Key, "nodeId", "", "items", "", "container", "", "artifact", ""}
	if tab := r.Query.Get("tab"); tab != "timeline" {
		pairs = append(pairs, "tab", "")
	}
	return r.With(pairs...)
}

// WorkflowView is the page of one workflow. Of the fields from Graph on, its Tab's is set.
type WorkflowView struct {
	Stream events.Stream
	Look
	Removed             history.Removal
	By, Took            string
	CreatedAt           time.Time
	Progress            events.Progress
	Timing              projections.Timing
	Sources, Tabs, Path []Link
	Actions             []Action
	Notices             []Notice
	Links               []projections.OutsideLink

	Tab    string
	Replay Replay
	// Panel is nil unless a part is selected. The Summary stands in its place.
	Panel   *Panel
	Summary Summary

	Graph      Drawing
	Timeline   Timeline
	Log        *Log
	Events     Events
	Comparison *Comparison
	Manifest   string
	Templates  *TemplatesView
	Artifact   *Artifact
}

// Replay is the slider's state.
type Replay struct {
	At, Last      int
	Event         Event
	Offset, Leave string
}

// Summary is about the workflow as a whole.
type Summary struct {
	projections.Explanation
	IsPast                             bool
	Chained                            *Chain
	Parameters, Outputs, Labels, Locks []Field
	EarlierRuns                        []Line
}

// tabsOf leads to the views of a workflow, and says which the address names.
func tabsOf(f Frame, s *history.Workflow) (tabs []Link, chosen string) {
	chosen = "graph"
	for _, name := range []string{"Graph", "Timeline", "Logs", "Events", "Compare", "Manifest", "Templates"} {
		key := strings.ToLower(name)
		if (key == "logs" && !f.MayReadLogs()) || (key == "templates" && len(s.Definition.Templates) == 0) {
			continue
		}
		if key == f.Query.Get("tab") {
			chosen = key
		}
		tabs = append(tabs, Link{Text: name, Href: f.With("tab", key, "page", "", "search", "", "artifact", ""), Current: chosen == key})
	}
	tabs[0].Current, tabs[0].Href = chosen == "graph", f.With("tab", "", "page", "", "search", "", "artifact", "")
	return tabs, chosen
}

// Workflow shows the tab, the version and the part that the address names. today is for the tab of templates.
func Workflow(f Frame, source Run, today *Today) Page {
	r, now := runOf(f, source), outlook{source.State}
	s := r.latest
	v := WorkflowView{
		Stream: s.Stream, Look: lookOfWorkflow(s), Removed: s.Removal, By: source.History[0].Actor, CreatedAt: s.CreatedAt,
		Took: tookOf(s.CreatedAt, s.StartedAt, s.FinishedAt, f.Now), Progress: s.Progress, Timing: projections.TimingOf(s),
		Sources: sourcesOf(f, s), Actions: actionsOf(f, now), Notices: noticesOf(f, now), Links: f.Additions.LinksOf(s, nil, f.Now),
	}
	v.Progress.Total += s.ItemsAhead()
	if s.Retries() > 0 {
		v.Took += " since it was retried"
	}
	v.Tabs, v.Tab = tabsOf(f, s)
	if artifact := r.artifact(); artifact != nil && f.Query.Get("tab") == "artifact" {
		v.Tab, v.Artifact, v.Tabs[0].Current = "artifact", artifact, false
	}
	switch v.Tab {
	case "graph":
		v.Graph = r.drawing()
	case "timeline":
		v.Timeline = r.timeline()
	case "logs":
		v.Log = r.log(f.Query.Get("search"))
	case "events":
		v.Events = r.events(source.History)
	case "compare":
		v.Comparison = comparisonOf(f, source.Diff)
	case "manifest":
		v.Manifest = manifestOf(r.state, source.History[0])
	case "templates":
		v.Templates = templatesOf(f, s, today)
	}
	if v.Tab == "graph" || v.Tab == "timeline" {
		v.Replay, v.Path, v.Panel, v.Summary = r.replay(len(source.History)), r.path(), r.panel(), r.summary(source)
	}
	page := Page{
		Frame: f, Title: s.Stream.Name + " · " + v.Text, Section: "Workflows", Refresh: time.Second, Body: v,
		view: "workflow",
	}
	if s.Finished() {
		page.Refresh = 3 * time.Second
	}
	return page
}

// tookOf counts from the latest start, and is the same in a list, which knows that only to the second.
func tookOf(created, started, finished, now time.Time) string {
	if second := started.Truncate(time.Second); second.After(created) {
		return elapsed(second, finished.Truncate(time.Second), now)
	}
	return elapsed(created, finished, now)
}

func manifestOf(s *history.Workflow, first events.Record) string {
	submitted := history.Fold(s.Stream, []events.Record{first}).Definition
	text := "# As it was submitted.\n" + yamlOf(submitted.Manifest)
	if runs := s.Definition.Spec(); !bytes.Equal(runs, submitted.Spec()) && len(projections.DiffAsYAML(submitted.Spec(), runs)) > 0 {
		text += "---\n# The spec that runs, after what retries and commands have changed.\n" + yamlOf(runs)
	} else if submitted.MergedSpec != nil {
		text += "---\n# The spec that runs, with its stored template and the defaults merged in.\n" + yamlOf(runs)
	}
	return cut(longestDocument, text)
}

// sourcesOf leads to the very cron, and the very version of the template, that a workflow was made from.
func sourcesOf(f Frame, s *history.Workflow) (links []Link) {
	labels := maps.Clone(s.Definition.Labels)
	if name := labels[spec.LabelCron]; name != "" {
		cron := events.Stream{Kind: events.KindCron, Namespace: s.Stream.Namespace, Name: name}
		links = append(links, Link{Text: "cron " + name, Href: f.Of(cron, "uid", s.Cron)})
		delete(labels, spec.LabelCron)
	}
	if pinned, has := s.Definition.Templates[s.Definition.MergedFrom()]; has {
		links = append(links, pinnedLink(f, s, pinned))
		delete(labels, projections.LabelOfRuns(pinned.Kind))
	}
	return append(links, originsOf(f, s.Stream.Namespace, labels)...)
}

func lookOfWorkflow(s *history.Workflow) Look {
	switch {
	case s.Finished():
	case s.Halted != "":
		return Look{"error", "Halted"}
	case s.Shutdown != "":
		return Look{"running", "Stopping"}
	case s.Suspended:
		return suspended
	}
	return lookOf(s.Phase)
}

// originsOf leads to what a workflow was made from.
func originsOf(f Frame, namespace string, labels map[string]string) (links []Link) {
	for _, origin := range []struct {
		label, word string
		kind        events.Kind
	}{
		{spec.LabelCron, "cron ", events.KindCron}, {spec.LabelTemplate, "template ", events.KindTemplate},
		{spec.LabelClusterTemplate, "template ", events.KindClusterTemplate},
		{spec.LabelResubmittedFrom, "workflow ", events.KindWorkflow},
	} {
		if name := labels[origin.label]; name != "" {
			links = append(links, Link{
				Text: origin.word + name,
				Href: f.Of(events.Stream{Kind: origin.kind, Namespace: namespace, Name: name}),
			})
		}
	}
	return links
}

func (r *run) replay(last int) Replay {
	record := r.records[len(r.records)-1]
	replay := Replay{
		At: len(r.records), Last: last, Event: eventOf(r.state.Stream, projections.EntryOf(record)),
		Offset: duration(record.Time.Sub(r.state.CreatedAt)),
	}
	if r.isPast {
		replay.Leave = r.With("at", "")
	}
	return replay
}

// path leads out of a part that has been opened by itself.
func (r *run) path() (path []Link) {
	if r.graph.Find(r.Query.Get("root")) != r.root {
		return nil
	}
	for p := r.root; p != nil; p = p.Parent {
		if p.Parent != r.graph.Top || p == r.root {
			path = append(path, Link{Text: cut(60, p.Label), Href: r.With("root", p.Key), Current: p == r.root})
		}
	}
	slices.Reverse(path)
	return path
}

func (r *run) summary(source Run) Summary {
	s := r.state
	summary := Summary{IsPast: r.isPast, Parameters: fieldsOf(s.Parameters), Outputs: fieldsOf(s.Outputs), Locks: r.locksOf(nil)}
	if r.isPast {
		// Who held a lock then is in the lock's history, not the workflow's.
		source.WakeAt, source.Locks = time.Time{}, nil
	}
	summary.Explanation = projections.ExplainWorkflow(r.outlook, r.now, source.WakeAt, source.Locks...)
	if awaited := r.outlook.awaitedLocks(); r.isPast && len(awaited) > 0 {
		summary.Waits = append(summary.Waits, explain.Wait{For: "lock " + strings.Join(awaited, ", ")})
	}
	summary.Chained = chainOf(r.Frame, s.Stream.Namespace, source.Chain)
	const mostWaits = 8
	shown := min(mostWaits, len(summary.Waits))
	summary.Waits, summary.Omitted = slices.Clone(summary.Waits[:shown]), summary.Omitted+len(summary.Waits)-shown
	for i := range summary.Waits {
		summary.Waits[i].Subject = cut(200, shortened(s.Stream, summary.Waits[i].Subject))
	}
	labels := s.Definition.Labels
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		href := r.To("/workflows", "namespace", s.Stream.Namespace, "label", key+"="+labels[key])
		summary.Labels = append(summary.Labels, Field{
			strings.TrimPrefix(key, "workflows.argoproj.io/"), labels[key], href,
		})
	}
	for _, record := range r.records {
		if number := len(summary.EarlierRuns); isRetry(record) && number < len(s.EarlierRuns) {
			earlier := s.EarlierRuns[number]
			line := Line{
				Look: lookOf(earlier.Phase), Label: "Run " + strconv.Itoa(number+1), Href: r.With("at", strconv.Itoa(record.Version-1)),
				Took: elapsed(earlier.StartedAt, earlier.FinishedAt, r.now), Message: "retried by " + record.Actor,
			}
			if !earlier.Finished() {
				line.Look, line.Took, line.Message = lookOf(events.Failed), "", "steps retried by "+record.Actor+" while it ran"
			}
			summary.EarlierRuns = append(summary.EarlierRuns, line)
		}
	}
	return summary
}

var groupNumbers = regexp.MustCompile(`\[\d+\]\.`)

// shortened is a node's name without its workflow's, and without the groups that its steps are in.
func shortened(stream events.Stream, node string) string {
	rest, isNode := strings.CutPrefix(node, stream.Name)
	if !isNode || !strings.ContainsAny(rest[:min(1, len(rest))], ".[") {
		return node
	}
	return strings.TrimPrefix(groupNumbers.ReplaceAllString(rest, "."), ".")
}
