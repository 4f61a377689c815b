package workflow

import (
	"regexp"
	"strconv"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// maxProgressReports bounds what one step can add to the history.
const maxProgressReports = 1_000

var progressText = regexp.MustCompile(`^(\d{1,12})/(\d{1,12})$`)

func (s *State) setProgress(n *Node, progress events.Progress) {
	s.Progress.Done += progress.Done - n.Progress.Done
	s.Progress.Total += progress.Total - n.Progress.Total
	n.Progress = progress
}

// noteProgress passes over what is not N/M, as Argo does.
func (d *decision) noteProgress(actor string, n *Node, text string) {
	parts := progressText.FindStringSubmatch(text)
	if parts == nil || n.progressReports >= maxProgressReports {
		return
	}
	progress := events.Progress{Done: must(strconv.Atoi(parts[1])), Total: must(strconv.Atoi(parts[2]))}
	if progress.Total > 0 && progress.Done <= progress.Total && progress != n.Progress {
		d.EmitAs(actor, events.ProgressReported{Node: n.Name, Progress: progress})
	}
}

func (d *decision) noteDeclaredProgress(n *Node) {
	if declared := n.routine.Metadata.Annotations[spec.AnnotationProgress]; declared != "" && n.retry == nil && n.routine.RunsPod() {
		text, _ := d.nodeScope(n, n.StartedAt, "pod").Render(declared, expression.Lenient)
		d.noteProgress(events.ActorController, n, text)
	}
}

// AddUsage sums resourcesDuration into total, which may be nil.
func AddUsage(total, more map[string]int64) map[string]int64 {
	for resource, amount := range more {
		if total == nil {
			total = map[string]int64{}
		}
		total[resource] += amount
	}
	return total
}

// usage is that of the node and all that it contains.
func (n *Node) usage() map[string]int64 {
	total := AddUsage(nil, n.Usage)
	for _, child := range n.Children {
		total = AddUsage(total, child.usage())
	}
	return total
}
