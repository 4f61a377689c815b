// Package projections turns folded histories into what the API shows. Each is a pure function of a
// stream's events, so all of them can be dropped and rebuilt.
//
// The Listing is stored, in the transaction of the events that change it. Argo's status.nodes is
// worked out when it is asked for: storing it would cost every append, and reading it costs the same.
package projections

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/template"
	"github.com/wakeline/wakeline/events"
)

// Listing is a stream's row: all that a list needs, whatever the size of the history.
type Listing struct {
	Stream     events.Stream
	Version    int
	Live       bool
	Labels     map[string]string
	Phase      events.Phase
	CreatedAt  time.Time
	FinishedAt time.Time
	Status     json.RawMessage
	// Manifest and Checkpoint are large and seldom change. In a write, nil keeps what is stored.
	Manifest   json.RawMessage
	Checkpoint json.RawMessage
	// Spending is written with a workflow's listing, and not read with it.
	Spending *Spending
}

// LabelTrouble is on a workflow that needs attention, live or removed. Its value is the Kind of its trouble.
const LabelTrouble = "wakeline.io/trouble"

// ListedStatus is the status in a workflow's listing.
type ListedStatus struct {
	Summary
	Trouble   *explain.Trouble `json:"trouble,omitempty"`
	Approvals Approvals        `json:"approvals,omitzero"`
	// FailedStep is the step that has failed the workflow, unless that is its only one.
	FailedStep *ListedStep `json:"failedStep,omitempty"`
	// ExpiresAt is when ttlStrategy removes the workflow.
	ExpiresAt time.Time       `json:"expiresAt,omitzero"`
	Removal   history.Removal `json:"removal,omitempty"`
	// ItemsAhead are those of running loops that progress does not count yet.
	ItemsAhead int `json:"itemsAhead,omitempty"`
}

func listedStatusOf(w *history.Workflow, trouble *explain.Trouble) ListedStatus {
	status := ListedStatus{Summary: summaryOf(w), Trouble: trouble, Approvals: approvalsOf(w), ExpiresAt: w.ExpiresAt}
	if !w.IsListedAsReleased() {
		status.FailedStep, status.Removal, status.ItemsAhead = FailedStepOf(w), w.Removal, w.ItemsAhead()
	}
	return status
}

// ListedStep is a step by its short name, with the start of its message.
type ListedStep struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

// FailedStepOf gives nil if no step has failed the workflow, or that is its only one.
func FailedStepOf(w *history.Workflow) *ListedStep {
	const mostBytes = 300
	if w.FailedStep == nil {
		return nil
	}
	n := w.Node(w.FailedStep.Node)
	if n == nil || n == w.Root() {
		return nil
	}
	start := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), mostBytes)], "") }
	return &ListedStep{Name: start(n.ShortName()), Message: start(n.Message)}
}

// Standing is a workflow's history, with the rules' account of what it is still owed.
type Standing interface {
	History() *history.Workflow
	Trouble() *explain.Trouble
	Explain(now, wakeAt time.Time, locks ...*lock.State) []explain.Wait
}

// OfWorkflow gives a workflow's listing, for a store that has it as of version since.
func OfWorkflow(s Standing, since int) Listing {
	listing := listingOf(s.History(), s.Trouble(), since)
	listing.Spending = spendingOf(s.History(), since)
	return listing
}

func listingOf(w *history.Workflow, trouble *explain.Trouble, since int) Listing {
	labels := spec.Union(w.Definition.Labels, map[string]string{
		spec.LabelPhase: string(w.Phase), spec.LabelCompleted: strconv.FormatBool(w.Finished()),
	})
	delete(labels, LabelTrouble)
	if trouble != nil {
		labels[LabelTrouble] = trouble.Kind
	}
	delete(labels, LabelAfter)
	if w.After != nil && len(w.After.Bindings) > 0 {
		labels[LabelAfter] = w.After.Runs[0].UID
	}
	setAttentionLabels(labels, w)
	delete(labels, LabelImported)
	if w.Imported != nil {
		labels[LabelImported] = "true"
	}
	listing := Listing{
		Stream: w.Stream, Version: w.Version, Live: w.Live, Phase: w.Phase, Labels: labels,
		CreatedAt: w.CreatedAt, FinishedAt: w.FinishedAt,
		Status: encode(listedStatusOf(w, trouble)),
	}
	if w.Definition.Version > since {
		listing.Manifest = w.Definition.Shown()
	}
	return listing
}

// OfCron gives a cron's listing, for a store that has it as of version since.
func OfCron(s *cron.State, since int) Listing {
	listing := Listing{
		Stream: s.Stream, Version: s.Version, Live: s.Live, CreatedAt: s.CreatedAt,
		Status: encode(cronStatusOf(s, listedRuns)),
	}
	if s.Manifest != nil {
		listing.Labels = s.Manifest.Metadata.Labels
	}
	if s.ManifestVersion > since {
		listing.Manifest = encode(s.Manifest)
	}
	if needsCheckpoint(since, s.Version, len(s.Active)+len(s.Kept)+len(s.Backlog)) && !s.Corrupt {
		listing.Checkpoint = encode(checkpoint[cron.State]{checkpointFormat, s})
	}
	return listing
}

// CronFrom gives the state to fold a cron's later events into.
func CronFrom(stream events.Stream, stored json.RawMessage) *cron.State {
	return restore(stored, cron.New(stream))
}

// OfTemplate gives a stored template's listing.
func OfTemplate(s *template.State) Listing {
	var header spec.Header
	_ = json.Unmarshal(s.Manifest, &header) // One that cannot be read is listed without labels.
	return Listing{
		Stream: s.Stream, Version: s.Version, Live: s.Live, CreatedAt: s.CreatedAt,
		Labels: header.Metadata.Labels, Manifest: s.Manifest, Status: bindingStatusOf(s, header),
	}
}

// Fold applies records to a state, and returns it.
func Fold[S interface{ Apply(events.Record) }](state S, records []events.Record) S {
	for _, record := range records {
		state.Apply(record)
	}
	return state
}

// encode is for this package's own types and for manifests that were decoded from JSON.
func encode(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("%T does not encode: %v", value, err))
	}
	return encoded
}
