package projections

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

const (
	mostGridRows = 200
	// A step is slowing if its last recentRuns successes took slowingShare as long as those before, and notably longer.
	recentRuns, slowingShare = 3, 1.5
)

// Grid is the steps of some runs, by those runs.
type Grid struct {
	// Runs are in the order of their adding.
	Runs []Listing
	Rows []*GridRow
	// HasMoreRows says that steps have been left out.
	HasMoreRows bool

	byPath map[string]*GridRow
}

// GridRow is one step. It has a cell for each run.
type GridRow struct {
	Path  string
	Cells []GridCell
}

// GridCell sums a step up, over all the items of the loops that it is in. Its Phase is empty if the run did not have it.
type GridCell struct {
	// Node is the ID of the one that most needs a look.
	Node  string
	Phase events.Phase
	// Took is that of the longest.
	Took time.Duration
	// Retried says that one of them has failed before its last try.
	Retried bool
}

// NewGrid has no step yet.
func NewGrid(runs []Listing) *Grid { return &Grid{Runs: runs, byPath: map[string]*GridRow{}} }

// Fill gives the run in a column its cells.
func (g *Grid) Fill(column int, run *history.Workflow) {
	hasFailedBefore := map[string]bool{}
	for _, n := range run.EarlierNodes() {
		hasFailedBefore[n.Name] = hasFailedBefore[n.Name] || n.Phase.Unsuccessful()
	}
	var visit func(path string, n *history.Node)
	visit = func(path string, n *history.Node) {
		if !isLeaf(n) {
			steps := stepsIn(n)
			for _, name := range steps.order {
				for _, inner := range steps.byName[name] {
					visit(strings.TrimPrefix(path+"."+name, "."), inner)
				}
			}
		} else if row := g.row(cmp.Or(path, n.Template)); row != nil {
			row.Cells[column].add(n, hasFailedBefore[n.Name])
		}
	}
	if root := run.Root(); root != nil {
		visit("", root)
	}
}

func (g *Grid) row(path string) *GridRow {
	if g.byPath[path] == nil && len(g.Rows) < mostGridRows {
		g.byPath[path] = &GridRow{Path: path, Cells: make([]GridCell, len(g.Runs))}
		g.Rows = append(g.Rows, g.byPath[path])
	}
	g.HasMoreRows = g.HasMoreRows || g.byPath[path] == nil
	return g.byPath[path]
}

// gridOrder has the phase that a cell shows of several last.
var gridOrder = []events.Phase{
	"", events.Omitted, events.Skipped, events.Succeeded, events.Pending, events.Running, events.Failed, events.Error,
}

func (c *GridCell) add(n *history.Node, hasFailedBefore bool) {
	if slices.Index(gridOrder, n.Phase) > slices.Index(gridOrder, c.Phase) {
		c.Node, c.Phase = n.ID, n.Phase
	}
	if last := lastAttempt(n); last.Finished() {
		c.Took = max(c.Took, last.FinishedAt.Sub(last.StartedAt))
	}
	c.Retried = c.Retried || hasFailedBefore || (n.Type == events.NodeRetry && len(n.Children) > 1)
}

// Flakes counts the times that the step has failed and then succeeded: at a later try, or between two runs that it passed.
func (r *GridRow) Flakes() (flakes int) {
	ended := slices.DeleteFunc(slices.Clone(r.Cells), func(c GridCell) bool {
		return c.Phase != events.Succeeded && !c.Phase.Unsuccessful()
	})
	passed := func(at int) bool { return at >= 0 && at < len(ended) && ended[at].Phase == events.Succeeded }
	for i, cell := range ended {
		if (passed(i) && cell.Retried) || (!passed(i) && passed(i-1) && passed(i+1)) {
			flakes++
		}
	}
	return flakes
}

// Pace gives the medians of the step's last successes and of those before, if the cells are from the earliest run on.
func (r *GridRow) Pace() (before, lately time.Duration, isSlowing bool) {
	var took []time.Duration
	for _, cell := range r.Cells {
		if cell.Phase == events.Succeeded {
			took = append(took, cell.Took)
		}
	}
	if len(took) < 2*recentRuns {
		return median(took), median(took), false
	}
	before, lately = median(took[:len(took)-recentRuns]), median(took[len(took)-recentRuns:])
	return before, lately, lately.Seconds() >= slowingShare*before.Seconds() && (lately-before).Seconds() >= notableSeconds
}

func median(durations []time.Duration) time.Duration {
	if len(durations) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(durations))[len(durations)/2]
}
