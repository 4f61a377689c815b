package workflow

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// recordPlan puts a drafted node's plan in its event, or refers to an earlier one that is the same. declared is the
// node's routine before its names were substituted.
func (d *decision) recordPlan(n *Node, declared *spec.Routine, started *events.NodeStarted) {
	var plan events.Plan
	switch n.Type {
	case events.NodeSteps, events.NodeDAG:
		plan = planOfCalls(n.routine)
	case events.NodePod:
		plan = d.planOfPod(n)
	}
	switch earlier := d.resolution.plans[declared]; {
	case plan.IsZero():
	case earlier != nil && reflect.DeepEqual(*earlier.Plan, plan):
		started.PlanAt = earlier.Version
	default:
		started.Plan = &plan
	}
}

func planOfCalls(routine *spec.Routine) events.Plan {
	plan := events.Plan{Steps: make([]events.PlannedStep, len(routine.Calls))}
	for i, c := range routine.Calls {
		plan.Steps[i] = events.PlannedStep{
			Name: c.Name, Group: c.Group, Needs: placesOf(c.Needs),
			Template: c.Template, TemplateRef: (*events.TemplateRef)(c.TemplateRef),
		}
	}
	if routine.DAG != nil {
		plan.Targets = placesOf(routine.Leaves())
	}
	return plan
}

func placesOf(calls []*spec.Call) (places []int) {
	for _, c := range calls {
		places = append(places, c.Index)
	}
	return places
}

func (s *State) planOfPod(n *Node) events.Plan {
	plan := events.Plan{Images: map[string]string{}}
	if main := n.routine.Main(); main != nil {
		plan.Images[spec.MainContainer] = main.Image
	}
	for i, name := range s.memberNames(n) {
		declared := n.routine.ContainerSet.Containers
		member := events.Member{Name: name}
		for place, other := range declared {
			if slices.Contains(declared[i].Dependencies, other.Name) {
				member.Needs = append(member.Needs, place)
			}
		}
		plan.Members, plan.Images[declared[i].Name] = append(plan.Members, member), declared[i].Image
	}
	for _, extra := range slices.Concat(n.routine.InitContainers, n.routine.Sidecars) {
		plan.Images[extra.Name] = extra.Image
	}
	for name, image := range plan.Images {
		if expression.HasTags(image) {
			rendered, _ := s.nodeScope(n, n.StartedAt, "pod").Render(image, expression.Lenient)
			plan.Images[name] = cmp.Or(rendered, image)
		}
	}
	return plan
}
