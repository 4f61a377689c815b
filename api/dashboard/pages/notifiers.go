package pages

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Notifier is one in the list, or the head of its page.
type Notifier struct {
	projections.NotifierStatus
	Stream          events.Stream
	Look            Look
	Href, Occasions string
	Notices         []Notice
	Selection       Selection
}

func notifierOf(f Frame, listing projections.Listing) Notifier {
	var manifest struct {
		Spec struct {
			Occasions []string `json:"occasions"`
		} `json:"spec"`
	}
	_ = json.Unmarshal(listing.Manifest, &manifest) // One that cannot be read is still listed.
	n := Notifier{
		NotifierStatus: projections.NotifierStatusOf(listing), Stream: listing.Stream, Href: f.Of(listing.Stream),
		Occasions: strings.Join(manifest.Spec.Occasions, ", "),
	}
	switch {
	case !listing.Live:
		n.Look = Look{"skipped", "Deleted"}
	case n.Trouble != nil:
		n.Look, n.Notices = Look{"failed", "Failing"}, []Notice{noticeOf(*n.Trouble)}
	case n.Failing.Attempts > 0 || len(n.Retries) > 0:
		n.Look = Look{"warning", "Retrying"}
	case n.LastAttemptAt.IsZero():
		n.Look = Look{"pending", "Unused"}
	default:
		n.Look = Look{"succeeded", "Working"}
	}
	return n
}

// Notifiers shows a page of them, those that fail first.
func Notifiers(f Frame, found Found) Page {
	var rows []Notifier
	selecting := selector{frame: f, kind: events.KindNotifier}
	for _, listing := range found.Listings {
		row := notifierOf(f, listing)
		row.Selection = selecting.of(listing.Stream, onlyDelete)
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b Notifier) int {
		return cmp.Or(
			len(b.Notices)-len(a.Notices), cmp.Compare(a.Stream.Namespace, b.Stream.Namespace), cmp.Compare(a.Stream.Name, b.Stream.Name),
		)
	})
	return Page{Frame: f, Title: "Notifiers", Section: "Notifiers", Refresh: 5 * time.Second, view: "notifiers", Body: struct {
		Rows []Notifier
		More
		Bulk Bulk
		New  []Action
	}{rows, moreOf(f, found), selecting.bulk(), creationOf(f, events.KindNotifier)}}
}

// Delivery is one attempt of a notifier's, or one edit.
type Delivery struct {
	Look           Look
	Time           time.Time
	Occasion, Note string
	About          Link
}

// NotifierView is the page of one notifier.
type NotifierView struct {
	Notifier
	// Latest has the latest first.
	Latest          []Delivery
	Actions         []Action
	Audit, Manifest string
}

// OneNotifier shows the end of a notifier's history.
func OneNotifier(f Frame, listing projections.Listing, latest []events.Record) Page {
	stream := listing.Stream
	v := NotifierView{
		Notifier: notifierOf(f, listing), Manifest: cut(longestDocument, yamlOf(listing.Manifest)),
		Audit: f.To("/audit", "namespace", stream.Namespace, "kind", string(stream.Kind), "name", stream.Name),
	}
	for _, record := range slices.Backward(latest) {
		if row := deliveryOf(f, record); row.Look.Text != "" {
			row.Time, row.Note = record.Time, cut(500, row.Note)
			v.Latest = append(v.Latest, row)
		}
	}
	if listing.Live && f.May("update", events.KindNotifier) {
		v.Actions = []Action{{ID: "test", Text: "Send a test", Method: http.MethodPost, Route: f.route(stream, "test")}}
	}
	v.Actions = append(v.Actions, upkeepOf(f, listing, deletingNotifier)...)
	v.Notices = append(v.Notices, keeperNotices(listing)...)
	return Page{Frame: f, Title: stream.Name, Section: "Notifiers", Refresh: 2 * time.Second, Body: v, view: "notifier"}
}

// deliveryOf is zero for an event that is not shown.
func deliveryOf(f Frame, record events.Record) Delivery {
	switch e := record.Event.(type) {
	case events.NotificationSent:
		return Delivery{Look: Look{"succeeded", "Sent"}, Occasion: e.Occasion, About: aboutOf(f, e.About, e.Count), Note: e.Warning}
	case events.NotificationFailed:
		look, note := Look{"failed", "Refused"}, e.Error
		if !e.RetryAt.IsZero() {
			look, note = Look{"warning", "Not taken"}, fmt.Sprintf("attempt %d: %s", e.Number, e.Error)
		}
		return Delivery{Look: look, Occasion: e.Occasion, About: aboutOf(f, e.About, e.Count), Note: note}
	case events.NotificationsDropped:
		return Delivery{Look: Look{"failed", "Dropped"}, About: aboutOf(f, e.About, e.Count), Note: e.Reason}
	case events.NotifierCreated:
		return Delivery{Look: Look{"skipped", "Created"}, Note: "by " + record.Actor}
	case events.NotifierUpdated:
		return Delivery{Look: Look{"skipped", "Edited"}, Note: "by " + record.Actor}
	case events.NotifierDeleted:
		return Delivery{Look: Look{"skipped", "Deleted"}, Note: "by " + record.Actor}
	}
	return Delivery{}
}

func aboutOf(f Frame, mentions []events.Mention, total int) Link {
	if len(mentions) == 0 {
		return Link{}
	}
	first := mentions[0]
	stream := events.Stream{UID: first.UID, Kind: first.Kind, Namespace: first.Namespace, Name: first.Name}
	about := Link{Text: first.Name, Href: f.Of(stream)}
	if total > 1 {
		about.Text += " and " + count(total-1) + " more"
	}
	return about
}
