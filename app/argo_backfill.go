package app

import (
	"context"
	"encoding/json"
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
func (s *Submissions) submitArgoBackfill(
	ctx context.Context, caller *Caller, request SubmitRequest, backfill argoBackfill,
) (Written, error) {
	documents, err := spec.ReadDocuments([]byte(backfill.run))
	switch {
	case len(backfill.times) > mostBackfilled:
		return Written{}, Invalid("a backfill may have %d runs in one request: lower --maxworkflowcount", mostBackfilled)
	case err != nil || len(documents) != 1:
		return Written{}, Invalid("the backfill's manifest is not one workflow")
	}
	var last projections.Listing
	for i, at := range backfill.times {
		submit := func(ctx context.Context, asked controller.Request) (projections.Listing, error) {
			var run spec.Workflow
			asked.DecodeFaults, asked.DryRun = documents[0].Decode(&run), request.DryRun
			run.Metadata.Namespace = request.Namespace
			run.Metadata.Labels = spec.Union(run.Metadata.Labels, request.Manifest.Header.Metadata.Labels)
			run.Metadata.OwnerReferences = nil // It names the cron, which is no Kubernetes object.
			for i, argument := range run.Spec.Arguments.Parameters {
				if argument.Value != nil && *argument.Value == backfillTag {
					run.Spec.Arguments.Parameters[i].Value = &at
				}
			}
			return s.starter.submit(ctx, asked, &run)
		}
		last, err = s.starter.once(ctx, caller.Name, request.Namespace, strconv.Itoa(i), request.Key, submit)
		if err != nil {
			return Written{}, about(events.KindWorkflow, last.Stream.Name, err)
		}
	}
	return Written{Listing: last}, nil
}
