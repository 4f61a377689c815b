package fromargo

import (
	"context"
	"iter"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Two of gRPC's codes, which both servers' errors carry.
const codePermissionDenied, codeUnauthenticated = 7, 16

// Source is what a migration reads: Files, or else Argo's server.
type Source interface {
	// objects gives all that is not a run of Argo's.
	objects(ctx context.Context) (*Inventory, error)
	runs(ctx context.Context) iter.Seq2[foundRun, error]
}

// foundRun is a Workflow that Argo has been given. listed may be only its outline.
type foundRun struct {
	place  string
	listed workflow.ArgoRun
	whole  func() (*workflow.ArgoRun, error)
}

// Source reads the server for a check or an import.
func (s *Server) Source() Source { return argoServer{s} }

type argoServer struct{ *Server }

func (a argoServer) objects(ctx context.Context) (*Inventory, error) {
	found := NewInventory()
	for _, kind := range StoredKinds {
		for encoded, err := range a.Stored(ctx, kind) {
			// An Argo of one namespace has no right to these.
			if kind == events.KindClusterTemplate && client.HasCode(err, codePermissionDenied) {
				found.Warnings = append(found.Warnings, "cluster templates are left out: "+err.Error())
				break
			} else if err != nil {
				return nil, err
			}
			m, err := manifestfile.FromJSON(kind, encoded)
			if err != nil {
				found.unreadable(string(kind), err)
			} else {
				found.Add(NewObject(m, "", m.Header.Metadata.Namespace))
			}
		}
	}
	return found, nil
}

func (a argoServer) runs(ctx context.Context) iter.Seq2[foundRun, error] {
	return func(yield func(foundRun, error) bool) {
		for listed, err := range a.Runs(ctx) {
			whole := func() (*workflow.ArgoRun, error) { return a.Run(ctx, listed) }
			if !yield(foundRun{listed: listed, whole: whole}, err) {
				return
			}
		}
	}
}
