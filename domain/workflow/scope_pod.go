package workflow

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
)

func (sp *scopes) memberNames(n *Node) (names []string) {
	if set := n.routine.ContainerSet; set != nil {
		scope := sp.ofNode(n, n.StartedAt, "pod")
		for _, member := range set.Containers {
			name, _ := scope.Render(member.Name, expression.Lenient)
			names = append(names, name)
		}
	}
	return names
}

// stepContainers are those that do the step's own work.
func (sp *scopes) stepContainers(n *Node) []string {
	if members := sp.memberNames(n); members != nil {
		return members
	}
	return []string{spec.MainContainer}
}

func (sp *scopes) podLabels(n *Node) labels.Set {
	sets := [2]spec.Metadata{sp.run.Program.Spec.PodMetadata, n.routine.Metadata}
	for i := range sets {
		sets[i], _ = renderLeniently(sp.ofNode(n, n.StartedAt, "labels"), sets[i], nil)
	}
	return pod.Labels(sp.run.Owner(), "", sets[0], sets[1])
}

// selects reports whether a selector matches the node's pod. No selector matches all, and one that
// cannot be read matches none.
func (sp *scopes) selects(declared *metav1.LabelSelector, n *Node) bool {
	if declared == nil {
		return true
	}
	declared, _ = renderLeniently(sp.ofWorkflow(sp.run.StartedAt), declared, nil)
	selector, err := metav1.LabelSelectorAsSelector(declared)
	return err == nil && selector.Matches(sp.podLabels(n))
}
