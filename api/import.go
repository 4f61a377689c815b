package api

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// MaxImportBytes bounds one run of Argo's, with its nodes.
const MaxImportBytes = spec.MaxFileBytes

// ImportRequest holds a Workflow as Argo's API shows it, with its status.
type ImportRequest[Run any] struct {
	Workflow Run `json:"workflow"`
}

// importRoutes has a verb of its own, since whoever imports can write any past.
func (s *Server) importRoutes(router *routes) {
	router.post(Collection(events.KindWorkflow, "{namespace}")+"/import", may("import", events.KindWorkflow), s.handle(s.importRun)).
		describe(doc{Summary: "Stores a run that Argo has finished, unless its UID is there already.", Body: ImportRequest[object]{}, Answer: controller.Imported{}})
}

func (s *Server) importRun(r *http.Request) (any, error) {
	encoded, err := readBody(r, MaxImportBytes)
	if err != nil {
		return nil, err
	}
	var body ImportRequest[*workflow.ArgoRun]
	if err := json.Unmarshal(encoded, &body); err != nil {
		return nil, invalid("the body is not a run of Argo's: %v", err)
	} else if body.Workflow == nil || !isText(string(encoded)) {
		return nil, invalid(`the body must be a JSON object, in UTF-8, with the run in its field "workflow"`)
	}
	meta := &body.Workflow.Metadata
	if meta.Namespace != "" && meta.Namespace != namespaceOf(r) {
		return nil, invalid("metadata.namespace: %q is not the request's %q", expression.Abbreviate(meta.Namespace), namespaceOf(r))
	}
	meta.Namespace = namespaceOf(r)
	ctx, cancel := writing(r)
	defer cancel()
	imported, err := s.Controller.Submissions.Import(ctx, actorOf(r), body.Workflow)
	if errors.Is(err, controller.ErrExists) {
		return nil, &Error{Code: CodeExists, Message: "metadata.uid: is taken by an object of another name or namespace"}
	}
	return imported, err
}
