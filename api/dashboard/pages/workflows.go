package pages

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Listed is a workflow in a table.
type Listed struct {
	Look
	Stream              events.Stream
	Href, Message, Took string
	Origin              Link
	Removed             history.Removal
	Selection           Selection
	Troubled, Late      bool
	CreatedAt           time.Time
	Progress            Meter
	// Cells are for the table's Columns.
	Cells []string
}

// Table is a list of workflows.
type Table struct {
	Rows []Listed
	// Namespaces says that they may be of several. Origins says that they may come from anywhere.
	Namespaces, Origins bool
	Columns             []projections.MetadataColumn
	Bulk                Bulk
}

func tableOf(f Frame, found Found) Table {
	table := Table{Namespaces: f.Namespace == ""}
	for _, listing := range found.Listings {
		var status projections.ListedStatus
		_ = json.Unmarshal(listing.Status, &status) // The columns say enough without it.
		row := Listed{
			Look: lookOf(listing.Phase), Stream: listing.Stream, Href: f.Of(listing.Stream),
			Message: cut(200, status.Message), Removed: removalOf(listing, status, f.Now), Late: status.Late,
			CreatedAt: listing.CreatedAt, Took: tookOf(listing.CreatedAt, status.StartedAt.Time, listing.FinishedAt, f.Now),
			Progress: progressOf(status),
		}
		if origins := originsOf(f, listing.Stream.Namespace, listing.Labels); len(origins) > 0 {
			row.Origin = origins[0]
		}
		if at := slices.IndexFunc(found.Failures, func(f projections.Failure) bool { return f.Stream == listing.Stream }); at >= 0 {
			row.Message = cut(200, strings.TrimPrefix(found.Failures[at].Step+": "+found.Failures[at].Message, ": "))
		}
		if concerns := projections.ConcernsOf([]projections.Listing{listing}, f.Now); len(concerns) > 0 {
			row.Troubled, row.Message = concerns[0].Kind != projections.ConcernApproval, cut(200, concerns[0].Reason)
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// removalOf goes by the TTL for a listing of the release 86e170a, which does not say how its workflow went.
func removalOf(listing projections.Listing, status projections.ListedStatus, now time.Time) history.Removal {
	switch {
	case listing.Live || status.Removal != "":
		return status.Removal
	case !status.ExpiresAt.IsZero() && !status.ExpiresAt.After(now):
		return history.RemovalExpired
	}
	return history.RemovalDeleted
}

func progressOf(status projections.ListedStatus) Meter {
	var done, total int
	if _, err := fmt.Sscanf(status.Progress, "%d/%d", &done, &total); err != nil {
		return Meter{}
	}
	total += status.ItemsAhead
	meter := Meter{Text: fmt.Sprintf("%d/%d", done, total)}
	if status.Phase == events.Succeeded {
		done = total // Argo's count has the attempts that failed.
	}
	meter.Bars = []Bar{{Class: lookOf(status.Phase).Class, X: "0", Width: percent(float64(done), float64(total))}}
	return meter
}

// Choice is one of the values of a key of the query.
type Choice[T any] struct {
	Key, Text string
	Value     T
}

// Chosen gives the one without a key, unless the key is another's.
func Chosen[T any](choices []Choice[T], key string) (chosen Choice[T]) {
	for _, choice := range choices {
		switch choice.Key {
		case key:
			return choice
		case "":
			chosen = choice
		}
	}
	return chosen
}

func linksOf[T any](f Frame, name string, choices []Choice[T]) (links []Link) {
	chosen := Chosen(choices, f.Query.Get(name))
	for _, choice := range choices {
		links = append(links, Link{choice.Text, f.With(name, choice.Key, "after", ""), choice.Key == chosen.Key})
	}
	return links
}

// AwaitsApproval is the one among Phases that a label tells from the others that run.
const AwaitsApproval = "Approval"

// The choices of the list of workflows.
var (
	Phases = []Choice[[]events.Phase]{
		{"", "All", nil}, {"Running", "Running", []events.Phase{events.Running}},
		{"Pending", "Pending", []events.Phase{events.Pending}},
		{AwaitsApproval, "Approval", []events.Phase{events.Running}},
		{"Failed", "Failed", []events.Phase{events.Failed, events.Error}},
		{"Succeeded", "Succeeded", []events.Phase{events.Succeeded}},
	}
	Scopes = []Choice[projections.Scope]{
		{"", "Live or not", projections.ScopeAll}, {"live", "Live", projections.ScopeLive},
		{"expired", "Expired or deleted", projections.ScopeRemoved},
	}
	Ages = []Choice[time.Duration]{
		{"", "Any time", 0}, {"1h", "Last hour", time.Hour}, {"24h", "Last 24 hours", 24 * time.Hour},
		{"7d", "Last 7 days", 7 * 24 * time.Hour}, {"30d", "Last 30 days", 30 * 24 * time.Hour},
	}
)

// Found is a page of a list. Next is the cursor of the one after it, and Problem what is wrong with the search.
type Found struct {
	Listings      []projections.Listing
	Failures      []projections.Failure
	Next, Problem string
}

// More leads through a list by its cursor.
type More struct{ First, Next string }

func moreOf(f Frame, found Found) (more More) {
	if found.Next != "" {
		more.Next = f.With("after", found.Next)
	}
	if f.Query.Get("after") != "" {
		more.First = f.With("after", "")
	}
	return more
}

// WorkflowsView is the list, with its filters.
type WorkflowsView struct {
	Table
	More
	Phases []Link
	Scopes []Choice[projections.Scope]
	Ages   []Choice[time.Duration]
	// Clear is set if a filter is.
	Clear, Problem string
	Links          []projections.OutsideLink
	New            []Action
}

// Workflows shows live and expired runs in one list.
func Workflows(f Frame, found Found) Page {
	v := WorkflowsView{
		Table: tableOf(f, found), More: moreOf(f, found), Phases: linksOf(f, "phase", Phases), Scopes: Scopes,
		Ages: Ages, Problem: found.Problem, New: creationOf(f, events.KindWorkflow),
	}
	v.Origins, v.Columns, v.Links = true, f.Additions.Columns, f.Additions.LinksIn(projections.LinkOfList)
	selecting := selector{frame: f, kind: events.KindWorkflow}
	for i, listing := range found.Listings {
		isActive := listing.Live && !listing.Phase.Finished()
		v.Rows[i].Selection = selecting.of(listing.Stream, map[string]bool{
			"Retry": listing.Live && listing.Phase.Unsuccessful(), "Resubmit": true,
			"Stop": isActive, "Terminate": isActive, "Delete": listing.Live,
		})
		for _, cell := range f.Additions.Cells(listing) {
			v.Rows[i].Cells = append(v.Rows[i].Cells, cut(60, cell))
		}
	}
	v.Bulk = selecting.bulk()
	if f.With("namespace", "", "after", "") != f.To(f.Path) {
		v.Clear = f.To(f.Path, "namespace", f.Namespace)
	}
	return Page{Frame: f, Title: "Workflows", Section: "Workflows", Refresh: 2 * time.Second, Body: v, view: "workflows"}
}
