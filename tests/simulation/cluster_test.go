package simulation

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
)

// cluster is the API server. kubelet_test.go has what happens to a pod by itself.
type cluster struct {
	*world
	pods    []*simulatedPod
	budgets []*policyv1.PodDisruptionBudget
	objects []pod.ObjectRef
	made    int
}

type simulatedPod struct {
	// Pod is replaced, never changed, so that it can be handed out.
	*corev1.Pod
	// next happens at nextAt, and disturbance at disturbAt.
	next, disturbance func()
	nextAt, disturbAt time.Time
	// onDeadNode says that no kubelet will ever report on it again.
	onDeadNode bool
	// ending says that the kubelet has begun to kill it.
	ending bool
	// unreportedExit is that of a step which has ended by itself, before the kubelet has seen it.
	unreportedExit *corev1.ContainerStateTerminated
	// containersRemoved says that the kubelet has let go of them, and of their logs.
	containersRemoved bool
	// worker is set once a worker's pod has started.
	worker *simulatedWorker
}

func (c *cluster) find(ref pod.Ref) *simulatedPod {
	for _, each := range c.pods {
		if each.Name == ref.Name && ref.Matches(each.Pod) {
			return each
		}
	}
	return nil
}

func (c *cluster) create(wanted *corev1.Pod, asked createCall) (*corev1.Pod, error) {
	ref := pod.RefOf(wanted)
	if slices.ContainsFunc(c.pods, func(other *simulatedPod) bool { return other.Name == wanted.Name && !ref.Matches(other.Pod) }) {
		return nil, errors.New("a pod of an earlier workflow of the same name still exists")
	}
	if !pod.IsCollector(wanted) && !isWorker(wanted) {
		c.checkCreation(ref, asked)
		c.checkNotRunInWorker(ref)
		c.noteKey(wanted)
	}
	if existing := c.find(ref); existing != nil {
		return existing.Pod, nil
	}
	c.made++
	created := &simulatedPod{Pod: wanted.DeepCopy()}
	created.UID, created.Status.Phase = types.UID(fmt.Sprint("pod-", c.made)), corev1.PodPending
	if c.chance(0.2) {
		delete(created.Annotations, annotationWatched) // As a pod of the release, or one that runs without the shim.
	}
	if key, has := wanted.Annotations[annotationKey]; has {
		c.ledger.keyOfPod[string(created.UID)] = key
	}
	c.pods = append(c.pods, created)
	c.after(created, c.upTo(time.Second), func() { c.schedule(created) })
	if c.chance(c.odds.disturbPod) {
		c.planDisturbance(created)
	}
	c.broadcast(nil, created.Pod)
	return created.Pod, nil
}

func (c *cluster) broadcast(before, after *corev1.Pod) {
	for _, p := range c.processes {
		p.tell(before, after)
	}
}

func (c *cluster) update(p *simulatedPod, change func(*corev1.Pod)) {
	before, after := p.Pod, *p.Pod
	after.Status = *before.Status.DeepCopy()
	change(&after)
	was := mainState(p)
	p.Pod = &after
	c.printChange(p, was)
	c.broadcast(before, p.Pod)
}

// stamp has the one-second precision of Kubernetes' times.
func (c *cluster) stamp() metav1.Time { return metav1.NewTime(c.now.Truncate(time.Second)) }

func (c *cluster) stop(ref pod.Ref) {
	if p := c.find(ref); p != nil {
		c.update(p, func(changed *corev1.Pod) { changed.Spec.ActiveDeadlineSeconds = new(int64(1)) })
		if !p.onDeadNode && !p.ending && !hasEnded(p) && p.DeletionTimestamp == nil {
			c.after(p, time.Second+c.upTo(2*time.Second), func() { c.kill(p, deadline) })
		}
	}
}

func (c *cluster) delete(p *simulatedPod, force bool) {
	grace := int64(30)
	if force || p.Spec.NodeName == "" || hasEnded(p) {
		grace = 0
	} else if p.DeletionTimestamp != nil {
		return
	}
	c.update(p, func(changed *corev1.Pod) {
		// A second deletion can only be a forced one, which the API server stamps with its own time.
		changed.DeletionTimestamp = &metav1.Time{Time: c.stamp().Add(time.Duration(grace) * time.Second)}
		changed.DeletionGracePeriodSeconds = &grace
	})
	if grace == 0 {
		c.pods = slices.DeleteFunc(c.pods, func(other *simulatedPod) bool { return other == p })
		c.broadcast(p.Pod, nil)
	} else if !p.onDeadNode && !p.ending {
		c.after(p, c.upTo(pick(c.world, time.Second, 30*time.Second)), func() { c.kill(p, interruption{}) })
	}
}

func (c *cluster) applyBudget(wanted *policyv1.PodDisruptionBudget) {
	c.budgets = append(slices.DeleteFunc(c.budgets, func(other *policyv1.PodDisruptionBudget) bool { return other.Name == wanted.Name }), wanted)
}

func (c *cluster) deleteBudget(ref pod.Ref) {
	c.budgets = slices.DeleteFunc(c.budgets, func(other *policyv1.PodDisruptionBudget) bool { return other.Name == ref.Name && ref.Matches(other) })
}

func (c *cluster) createObject(wanted metav1.Object) (uid string, _ error) {
	ref := pod.ObjectRef{Kind: pod.KindAnchor, Ref: pod.RefOf(wanted)}
	if _, isClaim := wanted.(*corev1.PersistentVolumeClaim); isClaim {
		ref.Kind = pod.KindClaim
	}
	at := slices.IndexFunc(c.objects, func(other pod.ObjectRef) bool { return other.Name == ref.Name })
	if at < 0 {
		c.made++
		ref.UID = fmt.Sprint("object-", c.made)
		at, c.objects = len(c.objects), append(c.objects, ref)
	}
	if c.objects[at].Owner != ref.Owner {
		return "", errors.New("a claim of an earlier workflow of the same name still exists")
	}
	return c.objects[at].UID, nil
}

func (c *cluster) after(p *simulatedPod, delay time.Duration, next func()) {
	p.next, p.nextAt = next, c.now.Add(delay)
}

func (c *cluster) dueChanges() (changes []func()) {
	for _, p := range c.pods {
		if moment.Reached(p.nextAt, c.now) {
			changes = append(changes, func() { p.nextAt = time.Time{}; p.next() })
		}
		if moment.Reached(p.disturbAt, c.now) {
			changes = append(changes, func() { p.disturbAt = time.Time{}; p.disturbance() })
		}
		if p.worker.isDue() {
			changes = append(changes, p.worker.act)
		}
	}
	return changes
}

func (c *cluster) nextChange() (next time.Time) {
	for _, p := range c.pods {
		next = moment.Earliest(next, p.nextAt, p.disturbAt, p.worker.nextChange())
	}
	return moment.Earliest(next, c.nextTending())
}
