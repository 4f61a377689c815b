package workflow

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
)

// PodLabels are those that the manifest gives a node's pod, whether or not that still exists.
func (s *State) PodLabels(n *history.Node) labels.Set {
	s.resolve()
	if indexed := s.indexed(n); indexed != nil {
		return s.podLabels(indexed)
	}
	return nil
}

func (s *State) podLabels(n *Node) labels.Set {
	sets := [2]spec.Metadata{s.Program.Spec.PodMetadata, n.routine.Metadata}
	for i := range sets {
		sets[i], _ = expression.RenderFields(s.nodeScope(n, n.StartedAt, "labels"), sets[i], nil, expression.Lenient)
	}
	return pod.Labels(s.Owner(), "", sets[0], sets[1])
}
