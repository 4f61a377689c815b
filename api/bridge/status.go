package bridge

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/projections"
)

// The conditions that the bridge reads, or adds to Wakeline's. The first three are also Argo's.
const (
	conditionCompleted   = "Completed"
	conditionInvalid     = "SpecError"
	conditionWarning     = "SpecWarning"
	conditionNotApplied  = "SpecNotApplied"
	conditionRefused     = "CommandRefused"
	conditionIgnored     = "Ignored"
	conditionNoOutputs   = "OutputsOmitted"
	conditionNoTemplates = "TemplatesOmitted"
	conditionNoNodes     = "NodesOmitted"
)

const (
	// mostObjectBytes is where Argo compresses a workflow's nodes too. etcd takes half as much again, which leaves
	// room for the conditions, and for a client's spelling of the same object.
	mostObjectBytes   = 1 << 20
	mostMessageBytes  = 4 << 10
	mostOutputBytes   = 256 << 10
	mostTemplateBytes = 512 << 10
)

// detail is how much of a workflow its object is given. It falls each time that the API server refuses the object.
type detail int

const (
	withAll detail = iota
	withoutTemplates
	withoutNodes
)

// status is that of a workflow's object. Its own fields take the place of those of the same names.
type status struct {
	projections.WorkflowStatus
	// FinishedAt is null while the workflow runs.
	FinishedAt      metav1.Time     `json:"finishedAt"`
	Nodes           json.RawMessage `json:"nodes,omitempty"`
	CompressedNodes string          `json:"compressedNodes,omitempty"`
}

// readStatus gives as much as can be read. Anybody may have written it.
func readStatus(o *object) *status {
	shown := &status{}
	_ = json.Unmarshal(o.Status, shown)
	return shown
}

func (s *status) conditions(kinds ...string) []projections.Condition {
	return slices.DeleteFunc(slices.Clone(s.Conditions), func(c projections.Condition) bool { return !slices.Contains(kinds, c.Type) })
}

func (s *status) has(kind string) bool { return len(s.conditions(kind)) > 0 }

func (s *status) note(kind, message string) {
	s.Conditions = append(s.Conditions, condition(kind, message))
}

// isReopened reports a status that a client has made from a finished one, to have it run again. Argo's CLI and
// Kubeflow Pipelines both say so with a condition that the bridge never writes, and so no backup holds.
func (s *status) isReopened() bool {
	isFalse := func(c projections.Condition) bool { return c.Status == string(metav1.ConditionFalse) }
	return !s.Phase.Finished() && s.FinishedAt.IsZero() && slices.ContainsFunc(s.conditions(conditionCompleted), isFalse)
}

// fit gives as much of a workflow's status as goes into some room, and how many bytes of nodes it has had to encode.
func fit(run app.Snapshot, room int, most detail) (fitted *status, nodeBytes int) {
	fitted = &status{WorkflowStatus: run.Status, FinishedAt: run.Status.FinishedAt}
	fitted.Message = shortened(fitted.Message)
	if len(encode(fitted.Outputs)) > min(mostOutputBytes, room/2) {
		fitted.Outputs = nil
		fitted.note(conditionNoOutputs, "the outputs are too large for a Kubernetes object; Wakeline's API has them")
	}
	templateBytes := len(fitted.StoredWorkflowTemplateSpec)
	for _, template := range fitted.StoredTemplates {
		templateBytes += len(template)
	}
	if templateBytes > 0 && (templateBytes > min(mostTemplateBytes, room/2) || most >= withoutTemplates) {
		fitted.StoredWorkflowTemplateSpec, fitted.StoredTemplates = nil, nil
		fitted.note(conditionNoTemplates, "the stored templates do not go into a Kubernetes object; Wakeline's API has them")
	}
	if run.HasAllNodes && len(run.Status.Nodes) == 0 {
		return fitted, 0
	}
	var nodes json.RawMessage
	if run.HasAllNodes && most < withoutNodes {
		nodes, nodeBytes = encodeNodes(run)
	}
	if !fitted.putNodes(nodes, room-len(encode(fitted))) {
		fitted.Nodes = encodeWaiting(run)
		fitted.note(conditionNoNodes, "the nodes do not go into a Kubernetes object even when compressed, so only Suspend nodes "+
			"that wait are shown; Wakeline's API has them all")
	}
	return fitted, nodeBytes
}

// putNodes compresses them if it must, and reports whether they have gone in.
func (s *status) putNodes(nodes json.RawMessage, room int) bool {
	if nodes == nil {
		return false
	}
	if len(nodes) <= room {
		s.Nodes = nodes
		return true
	}
	compressed := compress(nodes)
	if len(compressed) > room {
		return false
	}
	s.CompressedNodes = compressed
	return true
}

func shortened(message string) string {
	if len(message) <= mostMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:mostMessageBytes], "") + "…"
}

func condition(kind, message string) projections.Condition {
	return projections.Condition{Type: kind, Status: string(metav1.ConditionTrue), Message: shortened(message)}
}

func conditionOf(kind string, fault error) []projections.Condition {
	if fault == nil {
		return nil
	}
	return []projections.Condition{condition(kind, fault.Error())}
}
