// Package pool says what workflows want of a pool of workers, and how many workers that calls for.
package pool

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Demand is what one workflow has to do with one pool. It follows from the workflow's history.
type Demand struct {
	Pool events.Pool `json:"pool"`
	// Queued counts the steps that wait for a worker.
	Queued int `json:"queued,omitzero"`
	// Delay is what the first of them has been told of why the pool has no worker.
	Delay   string       `json:"delay,omitzero"`
	Engaged []Engagement `json:"engaged,omitzero"`
}

// Engagement is the steps of one workflow that one worker has been given, and that have not ended.
type Engagement struct {
	Worker string `json:"worker"`
	UID    string `json:"uid"`
	Steps  int    `json:"steps"`
	// Stopping counts those that are to stop, and of which the worker is not known to have heard that.
	Stopping int `json:"stopping,omitzero"`
	// Since is when it was given the oldest.
	Since time.Time `json:"since"`
}

// With gives the engagement of a worker, which is zero if there is none.
func (d Demand) With(workerUID string) Engagement {
	at := slices.IndexFunc(d.Engaged, func(engaged Engagement) bool { return engaged.UID == workerUID })
	if at < 0 {
		return Engagement{}
	}
	return d.Engaged[at]
}

// NeedsAttention reports whether there is a step to give to a worker, or one to stop.
func (d Demand) NeedsAttention() bool {
	return d.Queued > 0 || slices.ContainsFunc(d.Engaged, func(engaged Engagement) bool { return engaged.Stopping > 0 })
}

// NamespaceWide gives the demands on pools that another replica than the workflow's own may tend.
func NamespaceWide(demands []Demand) (wide []Demand) {
	for _, demand := range demands {
		if demand.Pool.NamespaceWide {
			wide = append(wide, demand)
		}
	}
	return wide
}
