package api

import (
	"encoding/json"
	"net/http"
	"regexp"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// holderField is a claim's holder, as a lock's status and its events have it: NAMESPACE/WORKFLOW, and /NODE-ID for a node.
var holderField = regexp.MustCompile(`"holder":"([^"/]*)/[^"]*"`)

func (s *Server) seesWorkflowsOf(r *http.Request, namespace string) bool {
	return s.permit(r, may("list", events.KindWorkflow), namespace) == nil
}

// hideHolders keeps a shared lock from naming the workflows of namespaces that the caller may not list.
func (s *Server) hideHolders(r *http.Request, kind events.Kind, shown json.RawMessage) json.RawMessage {
	if kind != events.KindLock {
		return shown
	}
	return holderField.ReplaceAllFunc(shown, func(field []byte) []byte {
		if s.seesWorkflowsOf(r, string(holderField.FindSubmatch(field)[1])) {
			return field
		}
		return []byte(`"holder":"a workflow of another namespace"`)
	})
}

func (s *Server) hideHoldersInAudit(r *http.Request, page projections.AuditPage) projections.AuditPage {
	for i, entry := range page.Events {
		page.Events[i].Data = s.hideHolders(r, entry.Kind, entry.Data)
	}
	return page
}
