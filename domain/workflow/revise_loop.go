package workflow

import (
	"slices"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// group is the node that contains the items of an expanded loop.
func (c *call) group() *Node {
	if c.node != nil {
		return c.node
	}
	return c.parent()
}

// loopsAgain reports whether a retry has left some of an expanded loop's items to run.
func (c *call) loopsAgain() bool {
	if c.step.Items == nil || c.group().Finished() {
		return false
	}
	return len(c.runs) < len(c.step.Items) || slices.ContainsFunc(c.runs, func(run *Node) bool { return !run.Finished() })
}

// reviseLoop works out a loop's list again, and gives its places to the nodes that have those items.
func (re *reviser) reviseLoop(c *call) error {
	scope := re.scopes.ofCall(c, len(c.step.Items), c.group().StartedAt, c.nodeName())
	items, tags, err := loopItems(c, scope)
	if err != nil {
		// As at its start, a loop that `when` turns off as a whole need not have a list.
		holds, _, whenErr := c.evaluateWhen(scope)
		if holds || whenErr != nil {
			return err
		}
		items = nil
	}
	revised := events.LoopRevised{Node: c.owner.Name, Step: c.Name, Moved: map[string]int{}}
	if len(items) > 0 {
		revised.Items, revised.Tags = items, tags
	}
	places := placeRuns(c, items)
	for _, run := range c.runs {
		switch place, stays := places[run]; {
		case !stays:
			revised.Removed = append(revised.Removed, run.Name)
		case place != run.Item:
			revised.Moved[run.Name] = place
		}
	}
	if len(items) == 0 && c.node != nil {
		revised.Removed = []string{c.node.Name}
	}
	sameList := slices.EqualFunc(items, c.step.Items, func(a, b spec.Item) bool {
		return spec.ItemText(a) == spec.ItemText(b)
	})
	if !sameList || len(revised.Removed) > 0 {
		re.journal.Emit(revised)
	}
	return nil
}

// placeRuns finds the nodes of a loop their places in another list. Among equal items, a node that succeeded goes
// before one that was reopened, and each stays in its own place if it can. One that was skipped is decided again.
func placeRuns(c *call, items []spec.Item) map[*Node]int {
	free := map[string][]int{}
	for place, item := range items {
		text := spec.ItemText(item)
		free[text] = append(free[text], place)
	}
	places, taken := map[*Node]int{}, make([]bool, len(items))
	for _, finished := range []bool{true, false} {
		var displaced []*Node
		for _, run := range c.runs {
			switch place := run.Item; {
			case run.Finished() != finished || run.Phase == events.Skipped:
			case place < len(items) && !taken[place] && spec.ItemText(items[place]) == spec.ItemText(c.step.Items[place]):
				places[run], taken[place] = place, true
			default:
				displaced = append(displaced, run)
			}
		}
		for _, run := range displaced {
			text := spec.ItemText(c.step.Items[run.Item])
			if at := slices.IndexFunc(free[text], func(place int) bool { return !taken[place] }); at >= 0 {
				place := free[text][at]
				places[run], taken[place] = place, true
				free[text] = free[text][at+1:]
			}
		}
	}
	return places
}
