package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

// deleting serves a delete, with its dry run and its preconditions.
func (s *Server) deleting(kind events.Kind, remove func(*http.Request, events.Stream) error) http.HandlerFunc {
	return s.handle(func(r *http.Request) (any, error) {
		listing, err := s.findLive(r, kind)
		if err != nil {
			return nil, err
		}
		options := r.URL.Query()
		for name, actual := range map[string]string{"uid": listing.Stream.UID, "resourceVersion": strconv.Itoa(listing.Version)} {
			if wanted := options.Get("deleteOptions.preconditions." + name); wanted != "" && wanted != actual {
				return nil, about(kind, nameOf(r), controller.ErrModified)
			}
		}
		// The argo CLI numbers a list's elements.
		if cmp.Or(options.Get("deleteOptions.dryRun"), options.Get("deleteOptions.dryRun.0")) != "" {
			return nothing{}, nil
		}
		return nothing{}, about(kind, nameOf(r), remove(r, listing.Stream))
	})
}
