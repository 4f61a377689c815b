package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var errInjected = errors.New("injected fault")

// call puts faults around one call: before it, so that it is not made, or after, so that its outcome is unknown.
func call[T any](p *process, do func() (T, error)) (result T, err error) {
	p.inCall++
	defer func() { p.inCall-- }()
	fault := func(probability float64) bool {
		p.interleave()
		if !p.dead && p.chance(p.odds.crash/2) {
			p.crash()
		}
		failed := p.dead || p.chance(probability)
		p.mustPoll = p.mustPoll || failed
		return failed
	}
	if fault(p.odds.fail) {
		return result, errInjected
	}
	if err := p.checkRights(); err != nil {
		return result, err
	}
	answer, err := do()
	if fault(p.odds.unknownOutcome) {
		p.counts["(calls with an unknown outcome)"]++
		return result, errInjected
	}
	return answer, err
}

func callForError(p *process, do func() error) error {
	_, err := call(p, func() (struct{}, error) { return struct{}{}, do() })
	return err
}

type storePort struct{ *process }

func (s storePort) Level() events.Level { return s.store.Level() }

func callStore[T any](s storePort, do func() (T, error)) (T, error) {
	s.inStore = true
	defer func() { s.inStore = false }()
	return call(s.process, do)
}

func (s storePort) Now() time.Time { return s.now }

func (s storePort) Append(_ context.Context, changes ...controller.Change) error {
	_, err := callStore(s, func() (bool, error) {
		if s.refusesWrites() {
			return false, errReadOnly
		}
		err := s.connection.Append(ctx, changes...)
		if err != nil {
			s.counts["(appends that lost a race)"]++
		} else {
			s.checkCommit(changes)
		}
		return true, err
	})
	return err
}

func (s storePort) Events(_ context.Context, uid string, after, limit int) ([]events.Record, error) {
	s.checkLoad(uid)
	return callStore(s, func() ([]events.Record, error) { return s.store.Events(ctx, uid, after, limit) })
}

func (s storePort) Page(_ context.Context, uid string, after, limit int) (controller.Page, error) {
	s.checkLoad(uid)
	return callStore(s, func() (controller.Page, error) { return s.store.Page(ctx, uid, after, limit) })
}

func (s storePort) Heads(_ context.Context, uids ...string) ([]controller.Head, error) {
	return callStore(s, func() ([]controller.Head, error) { return s.store.Heads(ctx, uids...) })
}

func (s storePort) Due(_ context.Context, shards events.Shards, within time.Duration, limit int) ([]controller.Head, error) {
	return callStore(s, func() ([]controller.Head, error) { return s.store.Due(ctx, shards, within, limit) })
}

func (s storePort) Notices(_ context.Context, follower string, limit int) ([]controller.Notice, error) {
	return callStore(s, func() ([]controller.Notice, error) { return s.store.Notices(ctx, follower, limit) })
}

func (s storePort) Attended(_ context.Context, shards events.Shards) ([]events.Stream, error) {
	return callStore(s, func() ([]events.Stream, error) { return s.store.Attended(ctx, shards) })
}

func (s storePort) Stranded(_ context.Context, shards events.Shards) ([]events.Stream, error) {
	return callStore(s, func() ([]events.Stream, error) { return s.store.Stranded(ctx, shards) })
}

func (s storePort) Continuity(context.Context) (controller.Continuity, error) {
	return s.connection.Continuity(ctx)
}

func (s storePort) Find(_ context.Context, kind events.Kind, namespace, name string, withManifest bool) (projections.Listing, error) {
	return callStore(s, func() (projections.Listing, error) { return s.store.Find(ctx, kind, namespace, name, withManifest) })
}

func (s storePort) Checkpoint(_ context.Context, uid string) (json.RawMessage, error) {
	return callStore(s, func() (json.RawMessage, error) { return s.store.Checkpoint(ctx, uid) })
}

type clusterPort struct{ *process }

func (c clusterPort) CreatePod(_ context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	asked := createCall{at: c.now}
	_, asked.afterRecording = c.ledger.recorded[podKey(pod.RefOf(wanted))]
	created, err := call(c.process, func() (*corev1.Pod, error) {
		if err := c.cluster.admit(wanted); err != nil {
			return nil, err
		}
		return c.cluster.create(wanted, asked)
	})
	c.noteAnswer(wanted, err)
	return created, err
}

func (c clusterPort) FindPods(_ context.Context, owner pod.Owner, _ []string) ([]*corev1.Pod, error) {
	return call(c.process, func() (found []*corev1.Pod, _ error) {
		for _, each := range c.cluster.pods {
			if owner.Owns(each.Pod) {
				found = append(found, each.Pod)
			}
		}
		return found, nil
	})
}

func (c clusterPort) StopPod(_ context.Context, ref pod.Ref) error {
	return callForError(c.process, func() error { c.cluster.stop(ref); return nil })
}

func (c clusterPort) LabelPod(_ context.Context, ref pod.Ref) error {
	return callForError(c.process, func() error {
		found := c.cluster.find(ref)
		if found == nil {
			return nil
		}
		isUnfinished := func(n *workflow.Node) bool { return n.Pod != nil && n.Pod.UID == ref.UID && !n.Finished() }
		if !c.database.rewound[ref.Owner.UID] && slices.ContainsFunc(c.ledger.workflows[ref.Owner.UID].Nodes, isUnfinished) {
			c.fail("%s is labelled as completed before its result is committed", ref.Name)
		}
		c.cluster.update(found, func(p *corev1.Pod) {
			p.Labels = spec.Union(p.Labels, map[string]string{spec.LabelCompleted: "true"})
		})
		return nil
	})
}

func (c clusterPort) DeletePod(_ context.Context, ref pod.Ref, force bool) error {
	return callForError(c.process, func() error {
		if found := c.cluster.find(ref); found != nil {
			c.checkDeletion(found)
			c.cluster.delete(found, force)
		}
		return nil
	})
}

func (c clusterPort) ApplyBudget(_ context.Context, wanted *policyv1.PodDisruptionBudget) error {
	return callForError(c.process, func() error { c.cluster.applyBudget(wanted); return nil })
}

func (c clusterPort) DeleteBudget(_ context.Context, ref pod.Ref) error {
	return callForError(c.process, func() error { c.cluster.deleteBudget(ref); return nil })
}

func (c clusterPort) Inventory(context.Context) (pods []*corev1.Pod, budgets []pod.Ref, err error) {
	err = callForError(c.process, func() error {
		for _, each := range c.cluster.pods {
			pods = append(pods, each.Pod)
		}
		for _, each := range c.cluster.budgets {
			budgets = append(budgets, pod.RefOf(each))
		}
		return nil
	})
	return pods, budgets, err
}

func (c clusterPort) ConfigMap(context.Context, string, string) (*corev1.ConfigMap, error) {
	return call(c.process, func() (*corev1.ConfigMap, error) {
		found := &corev1.ConfigMap{Data: map[string]string{"key": "value", "limit": strconv.Itoa(semaphoreLimit)}}
		found.Labels = map[string]string{"workflows.argoproj.io/configmap-type": "Parameter"}
		return found, nil
	})
}

func (c clusterPort) Entrypoint(context.Context, pod.ImageQuery) (pod.Entrypoint, error) {
	return call(c.process, func() (pod.Entrypoint, error) { return pod.Entrypoint{Cmd: []string{"work"}, User: new("")}, nil })
}

func (c clusterPort) CreateObject(_ context.Context, wanted metav1.Object) (string, error) {
	return call(c.process, func() (string, error) { return c.cluster.createObject(wanted) })
}

func (c clusterPort) DeleteObject(_ context.Context, ref pod.ObjectRef) error {
	return callForError(c.process, func() error {
		c.cluster.objects = slices.DeleteFunc(c.cluster.objects, func(other pod.ObjectRef) bool { return other.Name == ref.Name && other.Owner == ref.Owner })
		return nil
	})
}

func (c clusterPort) Objects(context.Context) ([]pod.ObjectRef, error) {
	return call(c.process, func() ([]pod.ObjectRef, error) { return slices.Clone(c.cluster.objects), nil })
}

type peersPort struct{ *process }

func (p peersPort) Renew(_ context.Context, replica string, length time.Duration) ([]string, error) {
	return callStore(storePort(p), func() ([]string, error) {
		if p.refusesWrites() {
			return nil, errReadOnly
		}
		p.leases[replica] = p.now.Add(length)
		maps.DeleteFunc(p.leases, func(_ string, until time.Time) bool {
			return !until.After(p.now) || until.Sub(p.now) > length+controller.ClockSlack
		})
		return slices.Sorted(maps.Keys(p.leases)), nil
	})
}

func (p peersPort) Resign(_ context.Context, replica string) error {
	delete(p.leases, replica)
	return nil
}

// Tell is lost, as it may always be.
func (peersPort) Tell(controller.News) {}
