package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// A template is worth a worker from that many steps, if they spend at least that part of their time on their pods.
const fewestToReuse, leastShareOfStarts = 3, 0.2

// PodStarts is what the pods of one template have cost its steps.
type PodStarts struct {
	Template string
	Origin   events.Origin
	Steps    int
	// Starting is their time until they were seen to run, and Total all of it. A pod that is so quick that it is first
	// seen when it has ended counts whole.
	Starting, Total time.Duration
}

// WorthReusing gives the templates whose steps would gain from workers, those that would gain most first. It goes by the
// steps that have run to their end in pods of their own, and that could share.
func (t Timeline) WorthReusing(nodes []*history.Node, could func(*history.Node) bool) []PodStarts {
	var all []PodStarts
	places := map[PodStarts]int{}
	for _, n := range nodes {
		if n.Pod == nil || n.Pod.IsShared() || n.ExitCode == nil || !n.Finished() || !could(n) {
			continue
		}
		key := PodStarts{Template: n.Template, Origin: n.Origin}
		at, isKnown := places[key]
		if !isKnown {
			at, places[key], all = len(all), len(all), append(all, key)
		}
		asked := cmp.Or(t.admitted[n.Name], n.StartedAt)
		all[at].Steps++
		all[at].Starting += cmp.Or(t.running[n.Name], n.FinishedAt).Sub(asked)
		all[at].Total += n.FinishedAt.Sub(asked)
	}
	all = slices.DeleteFunc(all, func(p PodStarts) bool {
		return p.Steps < fewestToReuse || p.Starting.Seconds() <= leastShareOfStarts*p.Total.Seconds()
	})
	slices.SortStableFunc(all, func(a, b PodStarts) int { return cmp.Compare(b.Starting, a.Starting) })
	return all
}
