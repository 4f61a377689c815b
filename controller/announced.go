package controller

import (
	"context"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Announced ends a step on its shim's word, if its pod bears that out. Otherwise the pod's status ends it.
func (c *Controller) Announced(ctx context.Context, identity events.Stream, podName string, heard pod.Announcement) error {
	owner := pod.Owner{Namespace: identity.Namespace, Name: identity.Name, UID: identity.UID}
	found, err := c.findPod(ctx, pod.Ref{Owner: owner, Name: podName})
	if found == nil {
		return err
	}
	if seen, isSure := pod.Foresee(found, heard); isSure {
		_, err = c.CommandWorkflow(ctx, identity, workflow.PodSeen{Observation: seen})
	}
	return err
}
