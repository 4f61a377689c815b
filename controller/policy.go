package controller

import (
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
	// Repository is for the namespaces that have none of their own.
	Repository events.Repository
	// Parallelism bounds the running workflows, and NamespaceParallelism those of each namespace. 0 is no limit.
	Parallelism, NamespaceParallelism int
}
