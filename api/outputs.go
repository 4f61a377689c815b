package api

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// podCall is a request that bears the token of the pod which its route names.
type podCall struct {
	stream   events.Stream
	pod, key string
	// isKeyless is set for a pod that has only that token to show.
	isKeyless bool
}

func (s *Server) podCallOf(r *http.Request) (podCall, error) {
	uid, shim := chi.URLParam(r, "uid"), s.Controller.PodSettings.Shim
	call := podCall{pod: chi.URLParam(r, "pod"), key: r.Header.Get(protocol.KeyHeader)}
	call.isKeyless = bears(r, shim.KeylessToken(uid, call.pod))
	if !call.isKeyless && !bears(r, shim.Token(uid, call.pod)) {
		return call, errUnauthenticated
	}
	heads, err := s.Store.Heads(r.Context(), uid)
	if err != nil {
		return call, err
	}
	if len(heads) == 0 {
		return call, about(events.KindWorkflow, uid, controller.ErrNotFound)
	}
	call.stream = heads[0].Stream
	return call, nil
}

// receiveOutputs takes a pod's progress, or a report that was too large for its termination message.
func (s *Server) receiveOutputs(r *http.Request) (any, error) {
	call, err := s.podCallOf(r)
	if err != nil {
		return nil, err
	}
	if !call.isKeyless {
		if _, err := s.Controller.Pods.WithKey(r.Context(), call.stream, call.pod, call.key); err != nil {
			return nil, aboutKey(err)
		}
	}
	upload := workflow.Upload{Pod: call.pod}
	if err := readReport(r, protocol.MaxUploadBytes, &upload.Report); err != nil {
		return nil, err
	}
	_, err = s.commandWorkflow(r, call.stream, upload)
	return nothing{}, err
}

// receiveSuccess hears of a step's end before its pod's status does.
func (s *Server) receiveSuccess(r *http.Request) (any, error) {
	call, err := s.podCallOf(r)
	if err != nil {
		return nil, err
	}
	var heard protocol.Success
	if err := readReport(r, protocol.MaxSuccessBytes, &heard); err != nil {
		return nil, err
	}
	ctx, cancel := writing(r)
	defer cancel()
	err = s.Controller.Pods.Announced(ctx, call.stream, call.pod, call.key, heard)
	if errors.Is(err, pod.ErrKeyUnknown) {
		return nothing{}, nil // It is passed over, as any announcement may be.
	}
	return nothing{}, aboutKey(err)
}

func aboutKey(err error) error {
	switch {
	case errors.Is(err, pod.ErrWrongKey):
		return &Error{Code: codeUnauthenticated, Message: err.Error()}
	case errors.Is(err, pod.ErrKeyUnknown):
		return &Error{Code: codeUnavailable, Message: err.Error()}
	}
	return err
}

func readReport(r *http.Request, limit int, into any) error {
	body, err := readBody(r, limit)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return invalid("the report is not JSON: %v", err)
	}
	return nil
}
