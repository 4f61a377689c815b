package controller

import (
	"cmp"
	"math"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Policy is what the operator says about workflows.
type Policy struct {
	// Namespace is Wakeline's own, if it has one.
	Namespace string
	// SharedNamespaces are those, beside a workflow's and Wakeline's own, whose locks any workflow may use.
	SharedNamespaces []string
	// Defaults lie under every workflow: its labels, its annotations and its spec.
	Defaults *spec.Workflow
	// Strict, if set, lets only stored templates run.
	Strict spec.Strict
	// Bridged says that every object has one in Kubernetes, which can have finalizers and owners.
	Bridged bool
	// Repository is for the namespaces that have none of their own.
	Repository events.Repository
	// LogBytes is how much of the end of each container's log is kept. 0 keeps none.
	LogBytes int
	// ExportsTraces says that there is a collector.
	ExportsTraces bool
	// Parallelism bounds the running workflows, and NamespaceParallelism those of each namespace. 0 is no limit.
	Parallelism, NamespaceParallelism int
	// PodsPerSecond, unless 0, bounds how fast all replicas together create pods, after PodBurst of them.
	PodsPerSecond float64
	PodBurst      int
}

func (p Policy) library() spec.Library {
	if p.Defaults == nil {
		return nil
	}
	return spec.Library{spec.Defaults: &p.Defaults.Spec}
}

// queues has the namespace's limit first, so that a full namespace holds no place in the queue of all.
func (p Policy) queues(namespace string) (names []string) {
	if p.NamespaceParallelism > 0 {
		names = append(names, lock.Running(namespace).String())
	}
	if p.Parallelism > 0 {
		names = append(names, lock.Running("").String())
	}
	return names
}

// limitOn gives the limit of one of the queues. It lets through those who wait for one that has been lifted.
func (p Policy) limitOn(name lock.Name) int {
	if name.Namespace == "" {
		return cmp.Or(p.Parallelism, math.MaxInt32)
	}
	return cmp.Or(p.NamespaceParallelism, math.MaxInt32)
}
