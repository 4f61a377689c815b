package bridge

import (
	"maps"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// standing is how a name stands. While that is as a pass left it, there is nothing to do.
type standing struct {
	resourceVersion, definition, stream string
	version                             int
}

type outcome struct {
	standing
	// invalid marks an object that another template may make valid.
	invalid bool
	// nodeBytes is the size of the workflow's nodes, which its next write will cost again.
	nodeBytes int
}

// agenda is the names that need a pass, and what the last pass over each has left.
type agenda struct {
	workqueue.TypedRateLimitingInterface[key]

	mu   sync.Mutex
	left map[key]outcome
	// heard has the names that are in a pass, with the last resource version that the watch has told of since.
	heard map[key]string
}

func newAgenda() *agenda {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[key](20*time.Millisecond, compareEvery)
	return &agenda{
		TypedRateLimitingInterface: workqueue.NewTypedRateLimitingQueue(backoff),
		left:                       map[key]outcome{}, heard: map[key]string{},
	}
}

// begin waits for a name. It gives false once the agenda is shut down.
func (a *agenda) begin() (key, bool) {
	k, shutDown := a.Get()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heard[k] = ""
	return k, !shutDown
}

// end gives how many passes over the name have failed in a row.
func (a *agenda) end(k key, left outcome, err error) (failures int) {
	defer a.Done(k)
	a.mu.Lock()
	defer a.mu.Unlock()
	heard := a.heard[k]
	delete(a.heard, k)
	delete(a.left, k)
	if heard != "" && (heard != left.resourceVersion || err != nil) {
		a.Add(k)
	}
	if err != nil {
		a.AddRateLimited(k)
		return a.NumRequeues(k)
	}
	a.Forget(k)
	if left.resourceVersion != "" {
		a.left[k] = left
	}
	return 0
}

// hear takes a watch's news of an object, unless that is the echo of a pass's own write.
func (a *agenda) hear(k key, resourceVersion string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, inPass := a.heard[k]; inPass {
		a.heard[k] = resourceVersion
	} else if a.left[k].resourceVersion != resourceVersion {
		a.Add(k)
	}
}

// needs reports whether a name that stands so needs a pass, beyond the one that follows a failure.
func (a *agenda) needs(k key, now standing) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	left := a.left[k]
	return (left.standing != now || left.invalid) && a.NumRequeues(k) == 0
}

// respite is how much longer than others a workflow's changes are gathered, so that a large one costs etcd and its
// watchers no more than a small one.
func (a *agenda) respite(k key) time.Duration {
	const bytesPerSecond = 128 << 10
	a.mu.Lock()
	defer a.mu.Unlock()
	return min(time.Duration(a.left[k].nodeBytes/bytesPerSecond)*time.Second, compareEvery)
}

func (a *agenda) retryInvalid() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for k, left := range a.left {
		if left.invalid {
			a.AddAfter(k, progressEvery)
		}
	}
}

func (a *agenda) forgetAllBut(kept map[key]*sighting) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.left, func(k key, _ outcome) bool { return kept[k] == nil })
}
