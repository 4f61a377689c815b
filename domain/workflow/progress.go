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

// noteProgress passes over what is not N/M, as Argo does.
func (ou *outputRules) noteProgress(actor string, n *Node, text string) {
	parts := progressText.FindStringSubmatch(text)
	if parts == nil || n.progressReports >= maxProgressReports {
		return
	}
	progress := events.Progress{Done: must(strconv.Atoi(parts[1])), Total: must(strconv.Atoi(parts[2]))}
	if progress.Total > 0 && progress.Done <= progress.Total && progress != n.Progress {
		ou.journal.EmitAs(actor, events.ProgressReported{Node: n.Name, Progress: progress})
	}
}

func (ou *outputRules) noteDeclaredProgress(n *Node) {
	declared := n.routine.Metadata.Annotations[spec.AnnotationProgress]
	if declared != "" && n.retry == nil && n.routine.RunsPod() {
		text, _ := ou.scopes.ofNode(n, n.StartedAt, "pod").Render(declared, expression.Lenient)
		ou.noteProgress(events.ActorController, n, text)
	}
}
