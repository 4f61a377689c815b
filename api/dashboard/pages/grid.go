package pages

import (
	"time"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// GridView is a template's or a cron's steps by its last runs.
type GridView struct {
	Of   Link
	Runs []GridCell
	Rows []GridRow
	// TooLarge counts the runs whose steps are not shown.
	TooLarge    int
	HasMoreRows bool
}

// GridRow is one step.
type GridRow struct {
	Path, Usually, Flaky, Slowing string
	Cells                         []GridCell
}

// GridCell is a step in one run, or at the head of its column the run. Height is its duration, beside its row's longest.
type GridCell struct {
	Look
	Href, Says, Y, Height string
	At                    time.Time
	Retried               bool
}

// Grid leaves a run of over mostEvents events without cells.
func Grid(f Frame, of events.Stream, grid *projections.Grid, mostEvents int) Page {
	v := GridView{Of: Link{Text: of.Name, Href: f.Of(of)}, HasMoreRows: grid.HasMoreRows}
	for _, run := range grid.Runs {
		says := run.Stream.Name + ": " + string(run.Phase)
		v.Runs = append(v.Runs, GridCell{Look: lookOf(run.Phase), Href: f.Of(run.Stream), Says: says, At: run.CreatedAt})
		if run.Version > mostEvents {
			v.TooLarge++
		}
	}
	for _, row := range grid.Rows {
		v.Rows = append(v.Rows, gridRowOf(f, grid, row))
	}
	return Page{Frame: f, Title: of.Name + " · Steps", Section: sectionsOfKinds[of.Kind], Refresh: 5 * time.Second, Body: v, view: "grid"}
}

func gridRowOf(f Frame, grid *projections.Grid, row *projections.GridRow) GridRow {
	shown := GridRow{Path: cut(200, row.Path)}
	before, lately, isSlowing := row.Pace()
	if lately > 0 {
		shown.Usually = duration(lately)
	}
	if isSlowing {
		shown.Slowing = "slowing: it took " + duration(before) + " before"
	}
	if flakes := row.Flakes(); flakes > 0 {
		shown.Flaky = "flaky in " + plural(flakes, "run")
	}
	var longest time.Duration
	for _, cell := range row.Cells {
		longest = max(longest, cell.Took)
	}
	for column, cell := range row.Cells {
		run, look := grid.Runs[column], lookOf(cell.Phase)
		drawn := GridCell{Look: look, At: run.CreatedAt, Retried: cell.Retried, Says: look.Text + " in " + run.Stream.Name}
		if cell.Phase != "" {
			drawn.Href = f.Of(run.Stream, "node", cell.Node)
			drawn.Y, drawn.Height = percent(float64(longest-cell.Took), float64(longest)), percent(float64(cell.Took), float64(longest))
		}
		if cell.Retried {
			drawn.Says += ", after a failed try"
		}
		if cell.Took > 0 {
			drawn.Says += ", " + duration(cell.Took)
		}
		shown.Cells = append(shown.Cells, drawn)
	}
	return shown
}

func (a Address) gridOf(stream events.Stream) string {
	return a.To(pathOf(stream)+"/steps", "uid", stream.UID, "namespace", a.Query.Get("namespace"))
}
