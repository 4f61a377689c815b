package api

import (
	"net/http"
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// strictly checks the requests that change what will run without submitting it. The controller checks each submission.
func (s *Server) strictly(r *route, next http.Handler) http.Handler {
	var check func(*http.Request) error
	switch {
	case s.Controller.Policy.Strict == nil || r.method == http.MethodGet:
		return next
	case strings.HasSuffix(r.pattern, "/retry") && r.needs.Verb != "create":
		check = s.checkRetry
	case r.needs == may("create", events.KindCron) || r.needs == may("update", events.KindCron):
		check = s.checkCron
	default:
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := check(r); err != nil {
			s.refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) checkCron(r *http.Request) error {
	var manifest spec.CronWorkflow
	if _, err := readManifest(r, events.KindCron, &manifest, &manifest.Header); err != nil {
		return err
	}
	return s.Controller.Catalog.CheckStrictCron(r.Context(), &manifest)
}

func (s *Server) checkRetry(r *http.Request) error {
	var body RetryRequest
	if err := decodeBody(r, &body); err != nil {
		return err
	}
	parameters, err := ParsePairs("parameters", body.Parameters)
	if err != nil {
		return err
	}
	listing, err := s.find(r, events.KindWorkflow, false)
	if err != nil {
		return err
	}
	return s.Controller.Submissions.CheckStrictRetry(r.Context(), listing.Stream, parameters)
}
