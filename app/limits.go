package app

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/wakeline/wakeline/access"
)

// What one identity may ask of one replica, unless Limits says otherwise.
const (
	DefaultRate         = 5000
	DefaultOpenRequests = 5000
)

const (
	// burstSeconds is how many seconds' worth of requests may come at once.
	burstSeconds = 4
	// A sender may bring failureBurst wrong credentials at once, and then failureRate a second.
	failureBurst, failureRate = 100, 5
	tracked                   = 10_000
)

// Limits bound each identity. A field that is 0 has its default.
type Limits struct {
	// Rate is in requests a second. OpenRequests counts streams too.
	Rate, OpenRequests int
}

func recent[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](tracked) // The size is positive.
	return cache
}

// buckets has a token bucket for each recent key.
type buckets struct {
	perSecond, burst int
	byKey            *lru.Cache[string, *rate.Limiter]
}

func (b buckets) of(key string) *rate.Limiter {
	if bucket, has := b.byKey.Get(key); has {
		return bucket
	}
	fresh := rate.NewLimiter(rate.Limit(b.perSecond), b.burst)
	if earlier, raced, _ := b.byKey.PeekOrAdd(key, fresh); raced {
		return earlier
	}
	return fresh
}

type limiter struct {
	limits Limits
	rates  buckets
	mu     sync.Mutex
	open   map[string]int
}

func newLimiter(limits Limits) *limiter {
	limits.Rate = cmp.Or(limits.Rate, DefaultRate)
	limits.OpenRequests = cmp.Or(limits.OpenRequests, DefaultOpenRequests)
	rates := buckets{limits.Rate, burstSeconds * limits.Rate, recent[string, *rate.Limiter]()}
	return &limiter{limits: limits, rates: rates, open: map[string]int{}}
}

// enter counts one request of a name's until leave is called.
func (l *limiter) enter(name string) (leave func(), err error) {
	allowed := l.rates.of(name).Allow()
	if !allowed {
		return nil, Errorf(CodeExhausted, "%s has made more than %d requests a second", name, l.limits.Rate)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[name] >= l.limits.OpenRequests {
		return nil, Errorf(CodeExhausted, "%s has %d requests and streams open already", name, l.limits.OpenRequests)
	}
	l.open[name]++
	return func() { l.leave(name) }, nil
}

func (l *limiter) leave(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[name]--
	if l.open[name] == 0 {
		delete(l.open, name)
	}
}

// attempts limits guessing.
type attempts struct {
	failures buckets
	// judged has the credentials that were found right or wrong of late.
	judged *lru.Cache[[sha256.Size]byte, struct{}]
}

func newAttempts() *attempts {
	return &attempts{
		failures: buckets{failureRate, failureBurst, recent[string, *rate.Limiter]()},
		judged:   recent[[sha256.Size]byte, struct{}](),
	}
}

// try checks no new credential from a sender that has brought too many wrong ones. A known credential neither counts
// nor is held back, so a client that polls with an expired token shuts out no neighbour.
func (a *attempts) try(
	sender string, credential access.Secret, check func() (*access.Identity, error),
) (*access.Identity, error) {
	sum := sha256.Sum256([]byte(credential))
	if _, known := a.judged.Get(sum); known {
		return check()
	}
	failures := a.failures.of(sender)
	if failures.Tokens() < 1 {
		return nil, Errorf(CodeExhausted, "too many wrong credentials have come from this address")
	}
	identity, err := check()
	if err == nil || errors.Is(err, access.ErrUnknown) {
		a.judged.Add(sum, struct{}{})
	}
	if err != nil {
		failures.Allow()
	}
	return identity, err
}
