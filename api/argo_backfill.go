package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	labelBackfill = "workflows.argoproj.io/backfill"
	backfillTag   = "{{inputs.parameters.backfillscheduletime}}"
	// mostBackfilled is the most that the argo CLI puts in one request, unless it is told otherwise.
	mostBackfilled = 1000
)

// argoBackfill is what `argo cron backfill` asks for. It submits a workflow that would create each run as a
// Kubernetes object, which nothing would run. So the runs themselves are submitted, under the caller's own rights.
type argoBackfill struct {
	run   string
	times []string
}

func readArgoBackfill(manifest *spec.Workflow) (backfill argoBackfill, is bool) {
	templates := manifest.Spec.Templates
	if manifest.Metadata.Labels[labelBackfill] == "" || len(templates) != 2 || templates[1].Resource == nil ||
		len(templates[0].Steps) != 1 || len(templates[0].Steps[0]) != 1 {
		return backfill, false
	}
	// The CLI puts an apiVersion before a manifest that has one.
	_, backfill.run, _ = strings.Cut(templates[1].Resource.Manifest, "\n")
	err := json.Unmarshal([]byte(templates[0].Steps[0][0].WithParam), &backfill.times)
	return backfill, err == nil && len(backfill.times) > 0 && strings.Contains(backfill.run, backfillTag)
}

// submitArgoBackfill answers with the last run.
func (s *Server) submitArgoBackfill(r *http.Request, backfill argoBackfill, labels map[string]string, dryRun bool) (any, error) {
	documents, err := spec.ReadDocuments([]byte(backfill.run))
	switch {
	case len(backfill.times) > mostBackfilled:
		return nil, invalid("a backfill may have %d runs in one request: lower --maxworkflowcount", mostBackfilled)
	case err != nil || len(documents) != 1:
		return nil, invalid("the backfill's manifest is not one workflow")
	}
	var last projections.Listing
	for i, at := range backfill.times {
		last, err = s.once(r, namespaceOf(r), strconv.Itoa(i), func(ctx context.Context, request controller.Request) (projections.Listing, error) {
			var run spec.Workflow
			request.DecodeFaults, request.DryRun = documents[0].Decode(&run), dryRun
			run.Metadata.Namespace, run.Metadata.Labels = namespaceOf(r), spec.Union(run.Metadata.Labels, labels)
			run.Metadata.OwnerReferences = nil // It names the cron, which is no Kubernetes object.
			for i, argument := range run.Spec.Arguments.Parameters {
				if argument.Value != nil && *argument.Value == backfillTag {
					run.Spec.Arguments.Parameters[i].Value = &at
				}
			}
			return s.submit(ctx, request, &run)
		})
		if err != nil {
			break
		}
	}
	return answer(events.KindWorkflow, last.Stream.Name)(last, err)
}
