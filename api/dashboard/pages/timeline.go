package pages

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/projections"
)

// What a timeline shows: rows in all, of one template, and of one loop.
const mostRows, rowsOfTemplate, rowsOfLoop = 400, 100, 8

const mostReuseAdvice = 3

// Timeline is rows of bars over one axis.
type Timeline struct {
	Marks []Mark
	Rows  []Row
	// Shares say how the critical path's time was spent.
	Shares []Look
	// Reuse has the templates that would gain most from workers.
	Reuse []ReuseAdvice
}

// ReuseAdvice is what the pods of one template have cost.
type ReuseAdvice struct {
	Template, Starting, Total string
	Steps                     int
}

// Mark is a label on an axis.
type Mark struct{ At, Text string }

// Row is one part.
type Row struct {
	Look
	Label, Href, Took          string
	Depth                      int
	Critical, Selected, Around bool
	Bars                       []Bar
}

var activities = []struct {
	projections.Activity
	text string
}{
	{projections.Working, "Running"}, {projections.Queued, "Queued"}, {projections.Held, "Waiting for a lock"},
	{projections.Backoff, "Backoff"}, {projections.Suspended, "Suspended"},
}

type charter struct {
	*run
	Timeline
	spans    projections.Timeline
	critical map[*projections.Part]bool
	from     time.Time
	length   time.Duration
}

func (r *run) timeline() Timeline {
	c := charter{run: r, spans: projections.TimelineOf(r.records, r.now), from: cmp.Or(r.root.Began, r.state.CreatedAt)}
	c.critical, c.length = c.spans.CriticalPath(r.root), cmp.Or(r.root.Ended, r.state.FinishedAt, r.now).Sub(c.from)
	for at, step := time.Duration(0), roundStep(c.length/6); at < c.length-step/2; at += step {
		c.Marks = append(c.Marks, Mark{percent(float64(at), float64(c.length)), duration(at)})
	}
	c.addRows(r.root, 0)
	spent := map[projections.Activity]time.Duration{}
	for part := range c.critical {
		if len(part.Parts) == 0 {
			for _, span := range c.spans.Spans(part) {
				spent[span.Activity] += span.To.Sub(span.From)
			}
		}
	}
	for _, activity := range activities {
		share := Look{Class: string(activity.Activity), Text: activity.text}
		if spent[activity.Activity] > 0 {
			share.Text += " " + duration(spent[activity.Activity])
		}
		c.Shares = append(c.Shares, share)
	}
	worth := c.spans.WorthReusing(r.state.Nodes, r.outlook.couldReuse)
	for _, starts := range worth[:min(len(worth), mostReuseAdvice)] {
		name := cut(100, path.Join(starts.Origin.Name, cmp.Or(starts.Template, "an inline template")))
		c.Reuse = append(c.Reuse, ReuseAdvice{name, duration(starts.Starting), duration(starts.Total), starts.Steps})
	}
	return c.Timeline
}

func (c *charter) addRows(around *projections.Part, depth int) {
	parts := slices.DeleteFunc(slices.Clone(around.Parts), func(p *projections.Part) bool { return p.Phase == "" })
	room := rowsOfTemplate
	if around.IsLoop && depth > 0 {
		room = rowsOfLoop
	}
	var rest []*projections.Part
	room = max(1, min(room, mostRows-len(c.Rows)))
	if len(parts) > room+1 {
		slices.SortStableFunc(parts, func(a, b *projections.Part) int { return c.weightOf(b) - c.weightOf(a) })
		parts, rest = parts[:room], []*projections.Part{foldOf(parts[room:])}
	}
	slices.SortStableFunc(parts, func(a, b *projections.Part) int { return a.Began.Compare(b.Began) })
	for _, part := range slices.Concat(parts, rest) {
		c.Rows = append(c.Rows, c.row(part, depth))
		if !isFold(part) && len(c.Rows) < mostRows && (!around.IsLoop || c.weightOf(part) > 0) {
			c.addRows(part, depth+1)
		}
	}
}

// weightOf decides which parts keep their rows when there are too many.
func (c *charter) weightOf(p *projections.Part) int {
	if c.critical[p] {
		return 10 + p.Urgency()
	}
	return p.Urgency()
}

func (c *charter) row(part *projections.Part, depth int) Row {
	row := Row{
		Look: lookOfPart(part), Label: cut(200, labelWithin(part)), Href: c.hrefOf(part),
		Took:  elapsed(part.Began, part.Ended, c.now),
		Depth: min(depth, 6), Critical: c.critical[part], Selected: part == c.selected, Around: len(part.Parts) > 0,
	}
	const mostSpans = 150
	spans := c.spans.Spans(part)
	for _, span := range spans[max(0, len(spans)-mostSpans):] {
		length, whole := span.To.Sub(span.From), float64(c.length)
		bar := Bar{
			Class: string(span.Activity), X: percent(float64(span.From.Sub(c.from)), whole),
			Width: percent(max(float64(length), whole/500), whole),
		}
		for _, activity := range activities {
			if activity.Activity == span.Activity {
				bar.Title = activity.text + " " + duration(length)
			}
		}
		if span.Activity == projections.Working {
			bar.Class = lookOf(span.Phase).Class
		}
		row.Bars = append(row.Bars, bar)
	}
	return row
}

// roundStep is the shortest round duration that is no shorter than this.
func roundStep(least time.Duration) time.Duration {
	for _, scale := range []struct {
		unit  time.Duration
		steps []time.Duration
	}{
		{time.Millisecond, []time.Duration{10, 20, 50, 100, 200, 500}},
		{time.Second, []time.Duration{1, 2, 5, 10, 15, 30}},
		{time.Minute, []time.Duration{1, 2, 5, 10, 15, 30}}, {time.Hour, []time.Duration{1, 2, 3, 6, 12}},
	} {
		for _, step := range scale.steps {
			if step*scale.unit >= least {
				return step * scale.unit
			}
		}
	}
	return least.Truncate(24*time.Hour) + 24*time.Hour
}

func (o outlook) couldReuse(n *history.Node) bool { return o.state.CouldReuse(n) }
