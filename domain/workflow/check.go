package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
)

// A workflow's live pods are asked for directly every Beat. Once nothing has happened for long, it is every twentieth
// of that time, up to SlowestBeat. That bounds the delay that a silent watch can cause.
const (
	Beat             = 15 * time.Second
	SlowestBeat      = 5 * time.Minute
	checksPerSilence = 20
	// A check of many pods lists all of the workflow's, finished ones too. So a large workflow is checked less often.
	beatPerPod = 10 * time.Millisecond
)

// PodMissed is a watch's hint that a pod is gone. The pod is asked for before anything follows.
type PodMissed struct{ Name string }

func (i PodMissed) decide(s *State) {
	if p := s.pods.byName[i.Name]; s.pods.live.Has(p) {
		s.pods.suspect(p)
	}
}

func (pt *podTracker) suspect(p *Pod) {
	p.suspectedAt = pt.journal.now
	pt.suspects.Add(p)
}

// CheckPods asks the cluster itself, not a cache, for pods. Its result is PodsChecked.
type CheckPods struct {
	Owner pod.Owner
	// Pods have the UIDs that were recorded before the check began: only those can be found missing.
	Pods []pod.Ref
	// Shared are the steps that are for workers. Their pools' replicas ask for those.
	Shared []pod.Ref

	began time.Time
	whole bool
	// signalled are the pods without a UID that had been told to stop by then, so that none is being created.
	signalled map[string]bool
}

func (pt *podTracker) nextCheck() time.Time {
	if pt.live.Len() == 0 {
		return time.Time{}
	}
	silence := pt.checkedAt.Sub(pt.run.UpdatedAt)
	interval := max(Beat, silence/checksPerSilence, time.Duration(len(pt.byName))*beatPerPod)
	next := pt.checkedAt.Add(min(interval, SlowestBeat))
	if pt.checkedAt.Before(pt.control.deadline) {
		return moment.Earliest(next, pt.control.deadline)
	}
	return next
}

func (pt *podTracker) prepareCheck(now time.Time) CheckPods {
	check := CheckPods{Owner: pt.run.Owner(), began: now, whole: !pt.nextCheck().After(now), signalled: map[string]bool{}}
	asked := &pt.suspects
	if check.whole {
		asked = &pt.live
	}
	for p := range asked.All() {
		if p.IsShared() {
			if pt.suspects.Has(p) || p.UID != "" {
				check.Shared = append(check.Shared, pt.run.refOf(p))
			}
		} else if p.UID != "" || p.stop != nil || pt.suspects.Has(p) {
			check.Pods = append(check.Pods, pt.run.refOf(p))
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

func (i PodsChecked) decide(s *State) {
	if i.Check.whole {
		s.pods.markChecked(i.Check.began)
	}
	for _, asked := range i.Check.Shared {
		if p := s.pods.byName[asked.Name]; s.pods.live.Has(p) && p.IsShared() {
			s.pods.verify(p, asked, i.Check.began)
		}
	}
	for _, asked := range i.Check.Pods {
		p := s.pods.byName[asked.Name]
		if !s.pods.live.Has(p) || p.IsShared() {
			continue
		}
		s.pods.verify(p, asked, i.Check.began)
		if seen, found := i.Found[asked.Name]; found && (asked.UID == "" || asked.UID == seen.UID) {
			s.take(PodSeen{seen})
		} else if asked.UID != "" || i.Check.signalled[p.Name] {
			s.takeInTurn(p.Name, podMissing{p.Name})
		}
	}
}

// Recheck has every live pod asked for: this process has missed news of them.
type Recheck struct{}

func (Recheck) decide(s *State) { s.pods.markChecked(time.Time{}) }

// markChecked says when all the live pods were last asked for. The zero time has that done again.
func (pt *podTracker) markChecked(at time.Time) { pt.checkedAt = at }

// verify notes a check, which lifts the suspicions that are older than it.
func (pt *podTracker) verify(p *Pod, asked pod.Ref, began time.Time) {
	p.verifiedAt = began
	if !p.suspectedAt.After(began) && asked.UID == p.UID {
		pt.suspects.Remove(p)
	}
	pt.schedule.touch(p.node)
}
