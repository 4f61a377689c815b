package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// catalogue is what the store knows of its listings beyond their pages.
type catalogue interface {
	Get(ctx context.Context, uid string, withManifest bool) (projections.Listing, error)
	Count(ctx context.Context, query projections.Query, atMost int) (int, error)
	LabelKeys(ctx context.Context, namespace string) ([]string, error)
	LabelValues(ctx context.Context, namespace, key string) ([]string, error)
}

// archiveRoutes serve every finished workflow, live or removed, as Argo does with its archive on.
func (s *Server) archiveRoutes(router *routes) {
	const kind, all = events.KindWorkflow, "/api/v1/archived-workflows"
	list, one := may("list", kind).onceFound(), all+"/{uid}"
	router.get(all, list, s.listArchive)
	router.get(all+"-label-keys", list, s.handle(s.labelKeys))
	router.get(all+"-label-values", list, s.handle(s.labelValues))
	router.get(one, may("get", kind).onceFound(), s.handle(s.getArchived))
	router.delete(one, may("delete", kind).onceFound(), s.handle(s.deleteArchived))
	router.put(one+"/resubmit", may("create", kind).onceFound(), s.handle(s.resubmitArchived))
	router.put(one+"/retry", may("create", kind).onceFound(), s.handle(s.retryArchived))
}

// archiveQuery is checked against the caller's rights.
func (s *Server) archiveQuery(r *http.Request) (listQuery, error) {
	given := r.URL.Query()
	query, err := readListQuery(r, events.KindWorkflow, given.Get("namespace"))
	if err != nil {
		return query, err
	}
	query.Scope, query.Phases = projections.ScopeAll, []events.Phase{events.Succeeded, events.Failed, events.Error}
	if name := given.Get("namePrefix"); name != "" {
		err = query.filterName(name, cmp.Or(given.Get("nameFilter"), "Prefix"))
	}
	return query, cmp.Or(err, s.permit(r, may("list", events.KindWorkflow), query.Namespace))
}

// listArchive reads no history unless `fields` asks for one: Argo's archive lists no nodes either.
func (s *Server) listArchive(w http.ResponseWriter, r *http.Request) {
	query, err := s.archiveQuery(r)
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	query.listingsOnly = r.URL.Query().Get("fields") == ""
	s.writeList(w, r, query)
}

// Labels are the keys of workflows' labels, or the values of one.
type Labels struct {
	Items []string `json:"items"`
}

func (s *Server) labelKeys(r *http.Request) (any, error) {
	query, err := s.archiveQuery(r)
	if err != nil {
		return nil, err
	}
	keys, err := s.Store.LabelKeys(r.Context(), query.Namespace)
	return Labels{append([]string{}, keys...)}, err
}

func (s *Server) labelValues(r *http.Request) (any, error) {
	query, err := s.archiveQuery(r)
	if err != nil {
		return nil, err
	}
	if !isOneKey(query.Labels) {
		return nil, invalid("listOptions.labelSelector: must be the key of one label")
	}
	values, err := s.Store.LabelValues(r.Context(), query.Namespace, query.Labels[0].Key())
	return Labels{append([]string{}, values...)}, err
}

func isOneKey(selector labels.Requirements) bool {
	return len(selector) == 1 && selector[0].Operator() == selection.Exists
}

// findArchived goes by the path's UID, or without one by a name, and gives the workflow only to a caller who may
// use all the verbs on it. Argo's clients send their default namespace along with a UID, so that does not narrow it.
func (s *Server) findArchived(r *http.Request, named pathFields, verbs ...string) (listing projections.Listing, err error) {
	const kind = events.KindWorkflow
	id := pathValue(r, "uid")
	if uuid.Validate(id) == nil || named.Name == "" {
		listing, err = s.Store.Get(r.Context(), id, true)
	} else if err = cmp.Or(checkNamespace(named.Namespace), s.permit(r, may("get", kind), named.Namespace)); err == nil {
		if id, err = named.Name, controller.ErrNotFound; isText(id) {
			listing, err = s.Store.Find(r.Context(), kind, named.Namespace, id, true)
		}
	}
	if err == nil && (listing.Stream.Kind != kind || !listing.Phase.Finished()) {
		err = controller.ErrNotFound
	}
	for _, verb := range verbs {
		if err == nil {
			err = s.permit(r, may(verb, kind), listing.Stream.Namespace)
		}
	}
	return listing, about(kind, id, err)
}

func namedInQuery(r *http.Request) pathFields {
	return pathFields{Namespace: r.URL.Query().Get("namespace"), Name: r.URL.Query().Get("name")}
}

func (s *Server) getArchived(r *http.Request) (any, error) {
	listing, err := s.findArchived(r, namedInQuery(r), "get")
	if err != nil {
		return nil, err
	}
	return s.render(r.Context(), listing, parseFields(r.URL.Query().Get("fields")))
}

// deleteArchived refuses, so that a script which tidies Argo's archive cannot erase an audit trail.
func (s *Server) deleteArchived(r *http.Request) (any, error) {
	listing, err := s.findArchived(r, namedInQuery(r), "delete")
	if err != nil {
		return nil, err
	}
	return nil, &Error{Code: codePrecondition, Message: "the archive is the history of " + listing.Stream.Name +
		", which is removed only by `wakeline purge` or by the configured retention"}
}

func (s *Server) resubmitArchived(r *http.Request) (any, error) {
	var body struct {
		ResubmitRequest
		UID string `json:"uid"`
	}
	if err := decodeBody(r, &body); err != nil {
		return nil, err
	}
	listing, err := s.findArchived(r, body.pathFields, "get", "create")
	if err != nil {
		return nil, err
	}
	return s.submitCopy(r, listing.Stream, controller.ResubmitOptions{Memoized: body.Memoized, Parameters: body.Parameters})
}

// retryArchived makes a new workflow of the old name, which takes over the results of the steps that succeeded.
func (s *Server) retryArchived(r *http.Request) (any, error) {
	var body struct {
		RetryRequest
		UID string `json:"uid"`
	}
	if err := decodeBody(r, &body); err != nil {
		return nil, err
	}
	listing, err := s.findArchived(r, body.pathFields, "get", "create")
	options := controller.ResubmitOptions{Memoized: true, Parameters: body.Parameters, Name: listing.Stream.Name}
	switch {
	case err != nil:
		return nil, err
	case listing.Live:
		return nil, &Error{Code: CodeExists, Message: "the workflow has not been removed: use `argo retry " + options.Name + "`"}
	case body.RestartSuccessful || body.NodeFieldSelector != "":
		return nil, invalid("restartSuccessful, nodeFieldSelector: not supported for a removed workflow; resubmit it to run every step again")
	case !listing.Phase.Unsuccessful():
		return nil, invalid("workflow must be Failed or in Error to retry, and is %s", listing.Phase)
	}
	return s.submitCopy(r, listing.Stream, options)
}
