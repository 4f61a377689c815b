package api

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// receiveOutputs takes a report that was too large for its pod's termination message.
func (s *Server) receiveOutputs(r *http.Request) (any, error) {
	upload := workflow.Upload{Pod: chi.URLParam(r, "pod")}
	stream, err := s.readFromPod(r, protocol.MaxUploadBytes, &upload.Report)
	if err == nil {
		_, err = s.commandWorkflow(r, stream, upload)
	}
	return nothing{}, err
}

// receiveSuccess hears of a step's end before its pod's status does.
func (s *Server) receiveSuccess(r *http.Request) (any, error) {
	heard := pod.Announcement{From: s.limiter.senderOf(r).String()}
	stream, err := s.readFromPod(r, protocol.MaxSuccessBytes, &heard.Success)
	if err != nil {
		return nil, err
	}
	ctx, cancel := writing(r)
	defer cancel()
	return nothing{}, s.Controller.Announced(ctx, stream, chi.URLParam(r, "pod"), heard)
}

// readFromPod checks the token of the pod that the route names, decodes the body, and gives the pod's workflow.
func (s *Server) readFromPod(r *http.Request, limit int, into any) (events.Stream, error) {
	uid := chi.URLParam(r, "uid")
	if !bears(r, s.Controller.Pods.Shim.Token(uid, chi.URLParam(r, "pod"))) {
		return events.Stream{}, errUnauthenticated
	}
	body, err := readBody(r, limit)
	if err != nil {
		return events.Stream{}, err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return events.Stream{}, invalid("the report is not JSON: %v", err)
	}
	heads, err := s.Store.Heads(r.Context(), uid)
	if err != nil || len(heads) == 0 {
		return events.Stream{}, cmp.Or(err, about(events.KindWorkflow, uid, controller.ErrNotFound))
	}
	return heads[0].Stream, nil
}
