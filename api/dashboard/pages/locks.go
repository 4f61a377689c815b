package pages

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Lock is a lock with its first holders and waiters.
type Lock struct {
	projections.LockStatus
	UID, Namespace, Key, Type string
	Meter                     Meter
	Held, Queued              Requests
}

// Requests are the first of a list, which has More.
type Requests struct {
	Rows []Request
	More int
}

// Request is a holder or a waiter.
type Request struct {
	Link
	Priority int
	For      string
}

var lockTypes = map[lock.Type]string{
	lock.Mutex: "Mutex", lock.ConfigMap: "Semaphore", lock.Database: "Semaphore",
	lock.Parallelism: "Limit on running workflows",
}

// Locks shows those that are in use, those with a queue first. sees says whether the user may know of a namespace's
// workflows.
func Locks(f Frame, found Found, sees func(namespace string) bool) Page {
	var locks []Lock
	for _, listing := range found.Listings {
		name := lock.NameOf(listing.Stream)
		l := Lock{UID: listing.Stream.UID, Namespace: name.Namespace, Key: name.Key, Type: lockTypes[name.Type]}
		_ = json.Unmarshal(listing.Status, &l.LockStatus) // Its name is still worth showing.
		l.Held, l.Queued = requestsOf(f, l.Holders, l.Holding, sees), requestsOf(f, l.Queue, l.Waiting, sees)
		if l.Limit != nil {
			l.Meter = meterOf(projections.Tally{Running: l.Holding, Ahead: max(0, *l.Limit-l.Holding)})
			l.Meter.Text = count(l.Holding) + " of " + count(*l.Limit) + " held"
		}
		locks = append(locks, l)
	}
	slices.SortFunc(locks, func(a, b Lock) int { return cmp.Or(min(1, b.Waiting)-min(1, a.Waiting), cmp.Compare(a.Name, b.Name)) })
	return Page{Frame: f, Title: "Locks", Section: "Locks", Refresh: 2 * time.Second, view: "locks", Body: struct {
		Locks []Lock
		More
	}{locks, moreOf(f, found)}}
}

func requestsOf(f Frame, listed []projections.LockRequest, total int, sees func(string) bool) Requests {
	requests := Requests{More: total - len(listed)}
	for _, request := range listed {
		namespace, rest, _ := strings.Cut(request.Holder, "/")
		name, node, _ := strings.Cut(rest, "/")
		row := Request{
			Link: Link{Text: "a workflow of another namespace"}, Priority: request.Priority,
			For: elapsed(request.Since, time.Time{}, f.Now),
		}
		if sees(namespace) {
			row.Link = Link{
				Text: strings.TrimSuffix(name+": "+cmp.Or(request.Step, node), ": "),
				Href: f.Of(
					events.Stream{UID: request.UID, Kind: events.KindWorkflow, Namespace: namespace, Name: name},
					"node", node,
				),
			}
		}
		requests.Rows = append(requests.Rows, row)
	}
	return requests
}
