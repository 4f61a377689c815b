package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// Pods takes the news of pods, from the cluster's watch and from their own shims. It is a PodListener.
type Pods struct {
	cluster   Cluster
	lease     *Lease
	queue     *reconcileQueue
	logs      *logKeeper
	workflows *Workflows
	pools     *Pools
}

// Shards gives those whose pods should be watched, and a channel that closes when that changes.
func (p *Pods) Shards() (events.Shards, <-chan struct{}) { return p.lease.Shards() }

// PodChanged passes on a change that means something to a step.
func (p *Pods) PodChanged(before, after *corev1.Pod) {
	if p.pools.notice(after, false) {
		if before != nil && before.UID != after.UID {
			p.PodRemoved(before)
		}
		return
	}
	p.logs.notice(after)
	seen := pod.Observe(after)
	if before != nil {
		earlier := pod.Observe(before)
		if earlier.Same(seen) || (earlier.UID == seen.UID && earlier.End.Phase != "") {
			return
		}
		if earlier.UID != seen.UID {
			p.PodRemoved(before)
		}
	}
	p.tell(after, workflow.PodSeen{Observation: seen})
}

// PodRemoved has a pod asked for that went before its step had ended.
func (p *Pods) PodRemoved(last *corev1.Pod) {
	if p.pools.notice(last, true) {
		return
	}
	if seen := pod.Observe(last); !seen.End.Exited {
		p.tell(last, workflow.PodSeen{Observation: seen}, workflow.PodMissed{Name: last.Name})
	}
}

func (p *Pods) tell(about *corev1.Pod, hints ...workflow.Input) {
	if owner := pod.RefOf(about).Owner; p.lease.isAssigned(owner.UID) {
		p.queue.postHints(owner, hints...)
	}
}

// WithKey gives a workflow's pod if the key is that pod's own, and otherwise an error of pod.CheckKey's.
func (p *Pods) WithKey(ctx context.Context, identity events.Stream, podName, key string) (*corev1.Pod, error) {
	owner := pod.Owner{Namespace: identity.Namespace, Name: identity.Name, UID: identity.UID}
	found, err := findPod(ctx, p.cluster, pod.Ref{Owner: owner, Name: podName})
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, pod.ErrWrongKey
	}
	return found, pod.CheckKey(found, key)
}

// Announced ends a step on its shim's word, if its pod bears that out. Otherwise the pod's status ends it.
func (p *Pods) Announced(ctx context.Context, identity events.Stream, podName, key string, heard protocol.Success) error {
	found, err := p.WithKey(ctx, identity, podName, key)
	if err != nil {
		return err
	}
	if seen, isSure := pod.Foresee(found, heard); isSure {
		_, err = p.workflows.Command(ctx, identity, workflow.PodSeen{Observation: seen})
	}
	return err
}

// findPod gives nil if the cluster has no pod that ref matches.
func findPod(ctx context.Context, cluster Cluster, ref pod.Ref) (*corev1.Pod, error) {
	found, err := cluster.FindPods(ctx, ref.Owner, []string{ref.Name})
	for _, candidate := range found {
		if candidate.Name == ref.Name && ref.Matches(candidate) {
			return candidate, err
		}
	}
	return nil, err
}
