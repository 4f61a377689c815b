package simulation

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

var (
	errNoRight = fmt.Errorf("%w: the RoleBinding is gone", controller.ErrNoRight)
	errQuota   = errors.New("exceeded quota")
	errWebhook = errors.New("failed calling webhook")
)

// webhookTimeout is Kubernetes' default.
const webhookTimeout = 10 * time.Second

// obstacles are what an operator puts in Wakeline's way for a while. None may end a workflow.
type obstacles struct {
	lostRights, fullQuota, hangingWebhook spell
	// answers has, by podKey, all the errors that a pod's creates have been given.
	answers map[string][]answer
}

type spell struct{ from, until time.Time }

// answer is the end of a create, as one life of a process saw it.
type answer struct {
	to  *controller.Controller
	err error
}

func (w *world) planObstacles() {
	w.obstacles.answers = map[string][]answer{}
	for _, each := range []*spell{&w.obstacles.lostRights, &w.obstacles.fullQuota, &w.obstacles.hangingWebhook} {
		if !w.calm && w.chance(0.12) {
			each.from = w.now.Add(w.upTo(30 * time.Second))
			each.until = each.from.Add(w.upTo(pick(w, 20*time.Second, 3*time.Minute)))
		}
	}
}

// isUnder is false for all spells once the faults have stopped.
func (w *world) isUnder(s spell) bool {
	return !w.approving && w.now.After(s.from) && w.now.Before(s.until)
}

func (w *world) isObstructed() bool {
	return w.isUnder(w.obstacles.lostRights) || w.isUnder(w.obstacles.fullQuota) || w.isUnder(w.obstacles.hangingWebhook)
}

// checkRights comes before every call.
func (p *process) checkRights() error {
	if p.inStore || !p.isUnder(p.obstacles.lostRights) {
		return nil
	}
	p.counts["(calls without a right)"]++
	return errNoRight
}

// admit refuses half of the pods under a quota, and the same ones each time.
func (c *cluster) admit(wanted *corev1.Pod) error {
	switch {
	case c.find(pod.RefOf(wanted)) != nil:
	case c.isUnder(c.obstacles.hangingWebhook):
		c.now = c.now.Add(webhookTimeout)
		c.counts["(creates that hung)"]++
		return errWebhook
	case c.isUnder(c.obstacles.fullQuota) && crc32.ChecksumIEEE([]byte(wanted.Name))%2 == 0:
		c.counts["(pods over quota)"]++
		return fmt.Errorf("pods %q is forbidden: %w", wanted.Name, errQuota)
	}
	return nil
}

func (p *process) noteAnswer(wanted *corev1.Pod, err error) {
	key := podKey(pod.RefOf(wanted))
	p.obstacles.answers[key] = append(p.obstacles.answers[key], answer{p.controller, err})
}

// excuseLostAnswers is for a failover, which may have taken the commit of the latest. The next must be told again.
func (w *world) excuseLostAnswers() {
	for key, answers := range w.obstacles.answers {
		uid, _, _ := strings.Cut(key, "/")
		if w.database.rewound[uid] {
			answers[len(answers)-1].to = nil
		}
	}
}
