package pages

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const eventsOfPage = 200

// Events is a page of a history.
type Events struct {
	Rows  []Event
	Pager Pager
	// Of is the part that they are narrowed to, if any. It leads to all of them.
	Of Link
}

// Event is one row of a history or of the audit.
type Event struct {
	projections.Entry
	// Class colours the events that say that something went wrong, or ended well.
	Class, Node, Gist, Whole, Href string
	Offset                         string
	Object                         Link
	Stream                         events.Stream
	// ByActor leads to the audit of its actor.
	ByActor string
}

// unsaid are the fields that a gist leaves to the whole event.
var unsaid = []string{
	"node", "id", "parent", "step", "uid", "seed", "manifest", "mergedSpec", "templates", "usage", "origin",
	"fingerprint", "logBytes", "estimate", "redefinition",
}

// unescapeMarkup makes JSON readable: the page escapes it in its own way. An escaped backslash is matched first, and
// left alone.
var unescapeMarkup = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

func eventOf(stream events.Stream, entry projections.Entry) Event {
	entry.Data = json.RawMessage(unescapeMarkup.Replace(string(entry.Data)))
	event := Event{Entry: entry, Stream: stream}
	var fields map[string]json.RawMessage
	_, _ = json.Unmarshal(entry.Data, &fields), json.Unmarshal(fields["node"], &event.Node) // Either may be missing.
	var said []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(unsaid, name) {
			said = append(said, name+": "+cut(120, briefly(fields[name])))
		}
	}
	event.Node, event.Gist = cut(120, shortened(stream, event.Node)), cut(240, strings.Join(said, " · "))
	if len(fields) > 0 {
		event.Whole = cut(2*longestValue, indented(entry.Data))
	}
	endsIn := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(entry.Type, word) })
	}
	switch {
	case endsIn("Failed", "Errored", "Rejected", "Lost", "Halted", "Exhausted", "Exceeded", "Aborted", "Missed", "Refused", "Late"):
		event.Class = "failed"
	case endsIn("Succeeded"):
		event.Class = "succeeded"
	}
	return event
}

// briefly writes a string without its quotes, and what has a name by that.
func briefly(value json.RawMessage) string {
	var text string
	var named []events.Parameter
	if json.Unmarshal(value, &text) == nil {
		return text
	} else if json.Unmarshal(value, &named) != nil {
		named = make([]events.Parameter, 1)
		_ = json.Unmarshal(value, &named[0]) // Anything else is left without a name.
	}
	var said []string
	for _, one := range named {
		if one.Name == "" {
			return string(value)
		}
		said = append(said, strings.TrimSuffix(one.Name+"="+cut(60, one.Value), "="))
	}
	return strings.Join(said, ", ")
}

func (r *run) events(history []events.Record) (shown Events) {
	if r.selected != nil && r.selected.Node != nil {
		shown.Of = Link{Text: cut(100, r.selected.Label), Href: r.With("node", "", "nodeId", "", "page", "")}
		name, _ := json.Marshal(r.selected.Node.Name) // A string always encodes.
		about := `"node":` + strings.TrimSuffix(string(name), `"`)
		history = slices.DeleteFunc(slices.Clone(history), func(record events.Record) bool {
			_, rest, found := strings.Cut(string(projections.EntryOf(record).Data), about)
			return !found || !strings.ContainsAny(rest[:1], `"(.[`)
		})
	}
	history, shown.Pager = paged(r.Address, "page", history, eventsOfPage)
	for _, record := range history {
		event := eventOf(r.state.Stream, projections.EntryOf(record))
		event.Href = r.With("tab", "", "page", "", "at", strconv.Itoa(record.Version))
		event.Offset = "+" + duration(record.Time.Sub(r.state.CreatedAt))
		shown.Rows = append(shown.Rows, event)
	}
	return shown
}

// AuditView is a page of events across streams, the latest first.
type AuditView struct {
	Rows         []Event
	Kinds, Types []string
	Withheld     []events.Kind
	Problem      string
	More
}

// Audit shows a search. problem says what is wrong with it, if anything is.
func Audit(f Frame, found projections.AuditPage, kinds []events.Kind, problem string) Page {
	v := AuditView{Withheld: found.Withheld, Problem: problem, More: moreOf(f, Found{Next: string(found.Cursor)})}
	for _, entry := range found.Events {
		stream := events.Stream{UID: entry.UID, Kind: entry.Kind, Namespace: entry.Namespace, Name: entry.Name}
		event := eventOf(stream, entry.Entry)
		event.Object, event.ByActor = Link{Text: entry.Name, Href: f.Of(stream)}, f.With("actor", entry.Actor, "after", "")
		if stream.Kind == events.KindWorkflow {
			event.Object.Href = f.Of(stream, "at", strconv.Itoa(entry.Version))
		}
		v.Rows = append(v.Rows, event)
	}
	for _, kind := range kinds {
		v.Kinds = append(v.Kinds, string(kind))
	}
	for _, event := range events.All {
		v.Types = append(v.Types, events.Name(event))
	}
	slices.Sort(v.Types)
	return Page{Frame: f, Title: "Audit", Section: "Audit", Refresh: 5 * time.Second, Body: v, view: "audit"}
}
