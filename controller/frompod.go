package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// PodWithKey gives a workflow's pod if the key is that pod's own, and otherwise an error of pod.CheckKey's.
func (c *Controller) PodWithKey(ctx context.Context, identity events.Stream, podName, key string) (*corev1.Pod, error) {
	owner := pod.Owner{Namespace: identity.Namespace, Name: identity.Name, UID: identity.UID}
	found, err := c.findPod(ctx, pod.Ref{Owner: owner, Name: podName})
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, pod.ErrWrongKey
	}
	return found, pod.CheckKey(found, key)
}

// Announced ends a step on its shim's word, if its pod bears that out. Otherwise the pod's status ends it.
func (c *Controller) Announced(ctx context.Context, identity events.Stream, podName, key string, heard protocol.Success) error {
	found, err := c.PodWithKey(ctx, identity, podName, key)
	if err != nil {
		return err
	}
	if seen, isSure := pod.Foresee(found, heard); isSure {
		_, err = c.CommandWorkflow(ctx, identity, workflow.PodSeen{Observation: seen})
	}
	return err
}
