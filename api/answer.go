package api

import (
	"encoding/json"
	"net/http"
)

// handle serves a route that has one JSON answer.
func (s *Server) handle(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, err := answer(withWarningHeaders(w, r)); err != nil {
			s.refuse(w, r, err)
		} else {
			writeJSON(w, http.StatusOK, body)
		}
	}
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	public := s.publicError(r, err)
	writeJSON(w, httpStatuses[public.Code], public)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// Only a caller that has gone makes these fail. The encoder would scan megabytes of nodes once more.
	if encoded, isEncoded := body.(json.RawMessage); isEncoded {
		_, _ = w.Write(append(encoded, '\n'))
	} else {
		_ = json.NewEncoder(w).Encode(body)
	}
}
