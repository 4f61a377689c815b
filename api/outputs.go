package api

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// receiveOutputs takes a report that was too large for its pod's termination message.
func (s *Server) receiveOutputs(r *http.Request) (any, error) {
	uid, podName := chi.URLParam(r, "uid"), chi.URLParam(r, "pod")
	if !bears(r, s.Controller.Pods.Shim.Token(uid, podName)) {
		return nil, errUnauthenticated
	}
	body, err := readBody(r, protocol.MaxUploadBytes)
	if err != nil {
		return nil, err
	}
	upload := workflow.Upload{Pod: podName}
	if err := json.Unmarshal(body, &upload.Report); err != nil {
		return nil, invalid("the report is not JSON: %v", err)
	}
	heads, err := s.Store.Heads(r.Context(), uid)
	if err != nil || len(heads) == 0 {
		return nil, cmp.Or(err, about(events.KindWorkflow, uid, controller.ErrNotFound))
	}
	_, err = s.commandWorkflow(r, heads[0].Stream, upload)
	return nothing{}, err
}
