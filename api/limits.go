package api

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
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
	// An address may bring failureBurst wrong credentials at once, and then failureRate a second.
	failureBurst, failureRate = 100, 5
	tracked                   = 10_000
)

// Limits bound each identity. A field that is 0 has its default.
type Limits struct {
	// Rate is in requests a second. OpenRequests counts streams too.
	Rate, OpenRequests int
	// TrustedProxies are believed about whom they forward for.
	TrustedProxies []netip.Prefix
}

type limiter struct {
	Limits
	mu              sync.Mutex
	open            map[string]int
	rates, failures *lru.Cache[string, *rate.Limiter]
	// judged has the credentials that were found right or wrong of late.
	judged *lru.Cache[[sha256.Size]byte, struct{}]
}

func newLimiter(limits Limits) *limiter {
	limits.Rate, limits.OpenRequests = cmp.Or(limits.Rate, DefaultRate), cmp.Or(limits.OpenRequests, DefaultOpenRequests)
	return &limiter{
		Limits: limits, open: map[string]int{},
		rates: recent[string, *rate.Limiter](), failures: recent[string, *rate.Limiter](), judged: recent[[sha256.Size]byte, struct{}](),
	}
}

func recent[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](tracked) // The size is positive.
	return cache
}

func (l *limiter) bucket(buckets *lru.Cache[string, *rate.Limiter], key string, perSecond, burst int) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, has := buckets.Get(key)
	if !has {
		bucket = rate.NewLimiter(rate.Limit(perSecond), burst)
		buckets.Add(key, bucket)
	}
	return bucket
}

// enter counts one request of an identity until leave is called.
func (l *limiter) enter(name string) (leave func(), err error) {
	if !l.bucket(l.rates, name, l.Rate, burstSeconds*l.Rate).Allow() {
		return nil, exhausted("%s has made more than %d requests a second", name, l.Rate)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[name] >= l.OpenRequests {
		return nil, exhausted("%s has %d requests and streams open already", name, l.OpenRequests)
	}
	l.open[name]++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.open[name]--; l.open[name] == 0 {
			delete(l.open, name)
		}
	}, nil
}

// attempt checks no new credential from an address that has brought too many wrong ones. A known credential
// neither counts nor is held back, so a client that polls with an expired token shuts out no neighbour.
func (l *limiter) attempt(r *http.Request, credential access.Secret, check func() (*access.Identity, error)) (*access.Identity, error) {
	sum := sha256.Sum256([]byte(credential))
	if _, known := l.judged.Get(sum); known {
		return check()
	}
	failures := l.bucket(l.failures, l.addressOf(r), failureRate, failureBurst)
	if failures.Tokens() < 1 {
		return nil, exhausted("too many wrong credentials have come from this address")
	}
	identity, err := check()
	if err == nil || errors.Is(err, access.ErrUnknown) {
		l.judged.Add(sum, struct{}{})
	}
	if err != nil {
		failures.Allow()
	}
	return identity, err
}

// addressOf is what a sender's requests are counted by. One IPv6 host may have a whole /64.
func (l *limiter) addressOf(r *http.Request) string {
	address := l.senderOf(r)
	return netip.PrefixFrom(address, min(address.BitLen(), 64)).Masked().String()
}

// senderOf is the nearest sender that is no trusted proxy.
func (l *limiter) senderOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // All that have no address count as one.
	address := peer.Addr().Unmap()
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		forwarded, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !slices.ContainsFunc(l.TrustedProxies, func(proxies netip.Prefix) bool { return proxies.Contains(address) }) {
			break
		}
		address = forwarded.Unmap()
	}
	return address
}
