package bridge

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// endOf tells one end of a workflow from those before its retries. It is empty while the workflow runs.
func endOf(stream projections.Listing) string {
	if !stream.Phase.Finished() {
		return ""
	}
	return stream.FinishedAt.UTC().Format(time.RFC3339Nano)
}

// isOfThisEnd reports whether the object is, or was made from, one that showed the workflow's present end.
func (p *pass) isOfThisEnd() bool {
	return p.stream.Phase.Finished() && p.object.Metadata.Annotations[annotationEnded] == endOf(p.stream) &&
		p.mark() == p.stream.Stream.UID
}

// asksForRetry is true at most once for a rewrite, since the retry leaves that end behind.
func (p *pass) asksForRetry() bool { return p.isOfThisEnd() && p.shown().isReopened() }

// retry runs again what the rules say, and whatever else the client has taken out of the status.
func (p *pass) retry(ctx context.Context) error {
	p.triedRetry = true
	kept, err := p.shown().nodes()
	if err != nil {
		p.refusal = new(err.Error())
		return nil //nolint:nilerr // It is the user's to hear of.
	}
	ended, err := p.app.Mirrors.Snapshot(ctx, p.caller, app.SnapshotRequest{Of: p.stream, MostNodes: mostNodes})
	if err != nil {
		return err
	}
	request := app.RetryRequest{Ref: p.ref(), EndedAt: p.stream.FinishedAt}
	if !p.shown().has(conditionNoNodes) {
		for _, id := range slices.Sorted(maps.Keys(ended.Status.Nodes)) {
			if _, isKept := kept[id]; !isKept && ended.Status.Nodes[id].Phase == events.Succeeded {
				request.Restart = append(request.Restart, id)
			}
		}
	}
	if p.given.says.Parameters != p.mirror.Agreed.Parameters {
		request.Parameters = changedValues(ended.Parameters, p.given.runs.Arguments.Parameters)
	}
	return p.execute(ctx, commandOf(p, p.app.Workflows.Retry, request))
}

func changedValues(before, after []spec.Parameter) map[string]string {
	changed := map[string]string{}
	for _, parameter := range after {
		if parameter.Value != nil {
			changed[parameter.Name] = *parameter.Value
		}
	}
	for _, parameter := range before {
		if parameter.Value != nil && changed[parameter.Name] == *parameter.Value {
			delete(changed, parameter.Name)
		}
	}
	return changed
}
