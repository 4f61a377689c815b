package pages

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/events"
)

// Address is where a page is. Base is the prefix that a proxy serves Wakeline under.
type Address struct {
	Base, Path string
	Query      url.Values
}

// With gives this address with other values, as pairs. An empty value removes its key.
func (a Address) With(pairs ...string) string {
	query := url.Values{}
	maps.Copy(query, a.Query)
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return len(values) == 0 || values[0] == "" })
	if len(query) == 0 {
		return a.Base + a.Path
	}
	return a.Base + a.Path + "?" + query.Encode()
}

// To gives the address of another path, which is escaped already.
func (a Address) To(path string, pairs ...string) string {
	return Address{Base: a.Base, Path: path}.With(pairs...)
}

// Number reads a count from the query. Anything else is 0.
func (a Address) Number(key string) int {
	number, _ := strconv.ParseUint(a.Query.Get(key), 10, 24)
	return int(number)
}

// The paths are those of Argo's UI, so that links to it keep working, and of its API.
var folders = map[events.Kind]string{
	events.KindWorkflow: "/workflows", events.KindCron: "/cron-workflows",
	events.KindTemplate: "/workflow-templates", events.KindClusterTemplate: "/cluster-workflow-templates",
	events.KindNotifier: "/notifiers", events.KindBinding: "/workflow-event-bindings",
}

// PatternOf is the route of the page of one object of a kind.
func PatternOf(kind events.Kind) string {
	if kind == events.KindClusterTemplate {
		return folders[kind] + "/{name}"
	}
	return folders[kind] + "/{namespace}/{name}"
}

func pathOf(stream events.Stream) string {
	if stream.Kind == events.KindClusterTemplate {
		return folders[stream.Kind] + "/" + url.PathEscape(stream.Name)
	}
	return folders[stream.Kind] + "/" + url.PathEscape(stream.Namespace) + "/" + url.PathEscape(stream.Name)
}

// Of gives the address of an object's page, or nothing if its kind has none. A workflow's has its UID, since names
// are reused.
func (a Address) Of(stream events.Stream, pairs ...string) string {
	switch {
	case stream.Kind == events.KindLock:
		return a.To("/locks", "namespace", stream.Namespace) + "#lock-" + stream.UID
	case stream.Kind == events.KindRefusal:
		return a.To("/audit", "namespace", stream.Namespace, "kind", string(stream.Kind), "name", stream.Name)
	case folders[stream.Kind] == "":
		return ""
	case stream.Kind == events.KindWorkflow:
		pairs = append(pairs, "uid", stream.UID)
	}
	return a.To(pathOf(stream), append(pairs, "namespace", a.Query.Get("namespace"))...)
}

// route is the REST route of an operation on exactly this object, or without one that of the object.
func (a Address) route(stream events.Stream, operation string, pairs ...string) string {
	return a.To(strings.TrimSuffix("/api/v1"+pathOf(stream)+"/"+operation, "/"), append(pairs, "uid", stream.UID)...)
}

func (a Address) editorOf(stream events.Stream, pairs ...string) string {
	return a.To(pathOf(stream)+"/edit", append(pairs, "uid", stream.UID, "namespace", a.Query.Get("namespace"))...)
}

// Pager leads through a list that is held whole.
type Pager struct {
	From, To, Total int
	Earlier, Later  string
}

// paged cuts out the page that the query's key counts to.
func paged[T any](a Address, key string, all []T, size int) ([]T, Pager) {
	page := min(a.Number(key), max(0, len(all)-1)/size)
	from, to := page*size, min(len(all), (page+1)*size)
	pager := Pager{From: from + 1, To: to, Total: len(all)}
	if page > 0 {
		pager.Earlier = a.With(key, strconv.Itoa(page-1))
	}
	if to < len(all) {
		pager.Later = a.With(key, strconv.Itoa(page+1))
	}
	return all[from:to], pager
}
