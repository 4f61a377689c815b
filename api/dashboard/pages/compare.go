package pages

import (
	"time"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Comparison sets a workflow against the last good run of its kind.
type Comparison struct {
	Good       Link
	GoodAt     time.Time
	Took       [2]string
	Sections   []Changes
	Steps      []StepChange
	Same, More int
}

// Changes are those of one sort.
type Changes struct {
	Title   string
	Changes []projections.Change
}

// StepChange is a step that went otherwise. A side's Class is empty if that run did not have it.
type StepChange struct {
	Link
	Sides   [2]Line
	Changes []projections.Change
}

func seconds(count float64) string { return duration(time.Duration(count * float64(time.Second))) }

func comparisonOf(f Frame, diff *projections.Diff) *Comparison {
	if diff == nil {
		return nil
	}
	good := events.Stream{UID: diff.A.UID, Kind: events.KindWorkflow, Namespace: diff.A.Namespace, Name: diff.A.Name}
	c := &Comparison{
		Good: Link{Text: good.Name, Href: f.Of(good)}, GoodAt: diff.A.CreatedAt,
		Took: [2]string{seconds(diff.A.Seconds), seconds(diff.B.Seconds)},
		Same: diff.Same, More: diff.Omitted,
	}
	for _, section := range []Changes{
		{"Parameters", diff.Arguments}, {"Images", diff.Images}, {"Stored templates", diff.Templates},
		{"Manifest", diff.Spec}, {"Outputs", diff.Outputs},
	} {
		if len(section.Changes) > 0 {
			c.Sections = append(c.Sections, section)
		}
	}
	for _, node := range diff.Nodes {
		step := StepChange{Link: Link{Text: node.Path}, Changes: node.Changes}
		if node.Path == "." {
			step.Text = "The entrypoint"
		}
		for i, side := range []*projections.NodeSummary{node.A, node.B} {
			if side != nil {
				step.Sides[i] = Line{Look: lookOf(side.Phase), Took: seconds(side.Seconds)}
			}
		}
		if node.B != nil {
			step.Href = f.With("tab", "", "at", "", "node", node.B.ID)
		}
		c.Steps = append(c.Steps, step)
	}
	return c
}
