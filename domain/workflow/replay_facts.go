package workflow

import (
	"cmp"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Step names the step or task that a node runs, which is the same in another run. Item is set inside a loop.
func (n *Node) Step() (name string, item spec.Item) {
	switch {
	case n.imported != nil && n.Parent != nil && n.Type != events.NodeStepGroup:
		return n.DisplayName, nil
	case n.call == nil:
		return "", nil
	case n.isRun() && n.item < len(n.call.items):
		item = n.call.items[n.item]
	}
	return n.call.Name, item
}

// Images gives the images that a pod's template names, by container. A podSpecPatch is not laid over them.
func (s *State) Images(n *Node) map[string]string {
	if n.routine == nil || n.Pod == nil {
		return nil
	}
	images := map[string]string{}
	if main := n.routine.Main(); main != nil {
		images[spec.MainContainer] = main.Image
	}
	for _, member := range cmp.Or(n.routine.ContainerSet, &spec.ContainerSet{}).Containers {
		images[member.Name] = member.Image
	}
	for _, extra := range slices.Concat(n.routine.InitContainers, n.routine.Sidecars) {
		images[extra.Name] = extra.Image
	}
	for name, image := range images {
		if expression.HasTags(image) {
			rendered, _ := s.nodeScope(n, n.StartedAt, "pod").Render(image, expression.Lenient)
			images[name] = cmp.Or(rendered, image)
		}
	}
	return images
}
