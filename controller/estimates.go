package controller

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	// An estimate is from the last successesOfEstimate runs to succeed, among a family's newest RunsSearched.
	successesOfEstimate = 5
	// RunsSearched keeps Successes cheap for a family with a long queue, or one that always fails.
	RunsSearched = 200
	// estimateFor is how long an estimate is used, so that a burst of submissions reads once.
	estimateFor = 10 * time.Second
	// longestModel bounds the events that are read for the nodes' estimates.
	longestModel   = 1_000
	estimateWithin = time.Second
	familiesKept   = 256
)

// estimates says how long a new workflow is likely to take. It never fails a submission.
type estimates struct {
	store  Store
	recent *lru.Cache[projections.Family, datedEstimate]
	log    zerolog.Logger
}

type datedEstimate struct {
	estimate *events.Estimate
	at       time.Time
}

func newEstimates(store Store, log zerolog.Logger) *estimates {
	recent, _ := lru.New[projections.Family, datedEstimate](familiesKept) // The size is positive.
	return &estimates{store: store, recent: recent, log: log}
}

// of gives nil for a workflow without an earlier run to go by.
func (e *estimates) of(ctx context.Context, namespace string, labels map[string]string) *events.Estimate {
	family, now := projections.FamilyOf(namespace, labels), e.store.Now()
	if family.Name == "" {
		return nil
	}
	known, isKnown := e.recent.Get(family)
	if isKnown && now.Sub(known.at).Abs() < estimateFor {
		return known.estimate
	}
	if isKnown {
		e.recent.Add(family, datedEstimate{known.estimate, now}) // Others use it while this one reads.
	}
	estimate, err := e.read(ctx, family)
	if err != nil {
		e.log.Warn().Err(err).Str("namespace", namespace).Str("of", family.Name).Msg("cannot estimate a run's duration")
	}
	if estimate == nil {
		return known.estimate
	}
	e.recent.Add(family, datedEstimate{estimate, now})
	return estimate
}

func (e *estimates) read(ctx context.Context, family projections.Family) (*events.Estimate, error) {
	ctx, cancel := context.WithTimeout(ctx, estimateWithin)
	defer cancel()
	successes, err := e.store.Successes(ctx, family, successesOfEstimate)
	if len(successes) == 0 {
		return nil, err
	}
	typical := projections.TypicalRun(successes)
	var page Page
	if typical.Version <= longestModel {
		page, err = e.store.Page(ctx, typical.Stream.UID, 0, typical.Version)
	}
	return projections.EstimateFrom(typical, page.Records), err
}
