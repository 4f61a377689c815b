package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
)

// Beat is how often a workflow's live pods are asked for directly. It bounds the delay that a silent
// watch can cause.
const Beat = 15 * time.Second

// PodMissed is a watch's hint that a pod is gone. The pod is asked for before anything follows.
type PodMissed struct{ Name string }

func (i PodMissed) decide(d *decision) {
	if p := d.pods[i.Name]; d.livePods.has(p) {
		d.suspect(p)
	}
}

func (d *decision) suspect(p *Pod) {
	p.suspectedAt = d.now
	d.suspects.add(p)
}

// CheckPods asks the cluster itself, not a cache, for pods. Its result is PodsChecked.
type CheckPods struct {
	Owner pod.Owner
	// Pods have the UIDs that were recorded before the check began: only those can be found missing.
	Pods []pod.Ref

	began time.Time
	whole bool
	// signalled are the pods without a UID that had been told to stop by then, so that none is being created.
	signalled map[string]bool
}

func (s *State) nextCheck() time.Time {
	if s.livePods.len() == 0 {
		return time.Time{}
	}
	if s.checkedAt.Before(s.deadline) {
		return moment.Earliest(s.checkedAt.Add(Beat), s.deadline)
	}
	return s.checkedAt.Add(Beat)
}

func (s *State) prepareCheck(now time.Time) CheckPods {
	check := CheckPods{Owner: s.Owner(), began: now, whole: !s.nextCheck().After(now), signalled: map[string]bool{}}
	asked := &s.suspects
	if check.whole {
		asked = &s.livePods
	}
	for p := range asked.all() {
		if p.UID != "" || p.stop != nil || s.suspects.has(p) {
			check.Pods = append(check.Pods, s.refOf(p))
		}
		if p.stop != nil && p.stop.signalled {
			check.signalled[p.Name] = true
		}
	}
	return check
}

// PodsChecked is the result of CheckPods.
type PodsChecked struct {
	Check CheckPods
	Found map[string]pod.Observation
}

func (i PodsChecked) decide(d *decision) {
	if i.Check.whole {
		d.checkedAt = i.Check.began
	}
	for _, asked := range i.Check.Pods {
		p := d.pods[asked.Name]
		if !d.livePods.has(p) {
			continue
		}
		if p.verifiedAt = i.Check.began; !p.suspectedAt.After(p.verifiedAt) && asked.UID == p.UID {
			d.suspects.remove(p)
		}
		d.touch(p.node)
		if seen, found := i.Found[asked.Name]; found && (asked.UID == "" || asked.UID == seen.UID) {
			d.take(PodSeen{seen})
		} else if asked.UID != "" || i.Check.signalled[p.Name] {
			d.take(podMissing{p.Name})
		}
	}
}

// Recheck has every live pod asked for: this process has missed news of them.
type Recheck struct{}

func (Recheck) decide(d *decision) { d.checkedAt = time.Time{} }
