package controller

import (
	"context"
	"fmt"
	"math/bits"

	"golang.org/x/time/rate"

	"github.com/wakeline/wakeline/events"
)

// podRate holds the creation of pods to the operator's limit, of which each replica has the part that it has of the shards.
// Without a limit it is nil.
type podRate struct {
	perSecond float64
	burst     int
	lease     *Lease
	limiter   *rate.Limiter
}

func newPodRate(policy Policy, lease *Lease) *podRate {
	if policy.PodsPerSecond == 0 {
		return nil
	}
	burst := max(1, policy.PodBurst)
	limiter := rate.NewLimiter(rate.Limit(policy.PodsPerSecond), burst)
	return &podRate{perSecond: policy.PodsPerSecond, burst: burst, lease: lease, limiter: limiter}
}

// wait returns when a pod may be created, or with an error when the process stops.
func (r *podRate) wait(ctx context.Context) error {
	if r == nil {
		return nil
	}
	own, _ := r.lease.Shards()
	shards := max(1, bits.OnesCount64(uint64(own)))
	r.limiter.SetLimit(rate.Limit(r.perSecond * float64(shards) / events.ShardCount))
	r.limiter.SetBurst(max(1, r.burst*shards/events.ShardCount))
	return r.limiter.Wait(ctx)
}

// reason is empty unless pods are waiting for the limit.
func (r *podRate) reason() string {
	if r == nil || r.limiter.Tokens() >= 0 {
		return ""
	}
	return fmt.Sprintf("the operator allows %g new pods a second", r.perSecond)
}
