package controller

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
)

const (
	keptIdentities = 16_384
	// identifiedFor is how long a token is taken without asking Kubernetes again. A pod is read again sooner while the
	// kubelet has yet to say which image it runs.
	identifiedFor, unreportedFor = time.Minute, 250 * time.Millisecond
)

// Worker is a caller that has proved to be a worker's pod.
type Worker struct {
	workflow.Worker
	Owner pod.Owner
}

// workerIdentities knows which pod a token was made for.
type workerIdentities struct {
	cluster Cluster
	clock   clock

	mu   sync.Mutex
	kept *simplelru.LRU[[sha256.Size]byte, identified]
}

type identified struct {
	pod.Identity
	worker             Worker
	reviewedAt, readAt time.Time
}

func newWorkerIdentities(cluster Cluster, clock clock) *workerIdentities {
	kept, _ := simplelru.NewLRU[[sha256.Size]byte, identified](keptIdentities, nil) // It fails only for a size below 1.
	return &workerIdentities{cluster: cluster, clock: clock, kept: kept}
}

// identify gives pod.ErrNotAPod unless the token is that of the owner's worker of that name.
func (w *workerIdentities) identify(ctx context.Context, claimed pod.Ref, token string) (Worker, error) {
	key, now := sha256.Sum256([]byte(token)), w.clock.Now()
	w.mu.Lock()
	known, _ := w.kept.Get(key)
	w.mu.Unlock()
	if now.Sub(known.reviewedAt).Abs() >= identifiedFor {
		identity, err := w.cluster.IdentifyPod(ctx, token)
		if err != nil {
			return Worker{}, err
		}
		known = identified{Identity: identity, reviewedAt: now}
	}
	if known.Namespace != claimed.Owner.Namespace || known.Name != claimed.Name {
		return Worker{}, fmt.Errorf("%w: it is another pod's", pod.ErrNotAPod)
	}
	isFresh := known.worker.Pod.Started || now.Sub(known.readAt).Abs() < unreportedFor
	if isFresh && known.worker.Owner.UID == claimed.Owner.UID {
		return known.worker, nil
	}
	claimed.UID = known.UID
	worker, err := w.read(ctx, claimed)
	if err != nil {
		return Worker{}, err
	}
	known.worker, known.readAt = worker, now
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kept.Add(key, known)
	return worker, nil
}

func (w *workerIdentities) read(ctx context.Context, ref pod.Ref) (Worker, error) {
	found, err := findPod(ctx, w.cluster, ref)
	if err != nil {
		return Worker{}, err
	}
	if found == nil {
		return Worker{}, fmt.Errorf("%w: its pod has gone", pod.ErrNotAPod)
	}
	shape, isWorker := pod.PoolOf(found)
	if !isWorker {
		return Worker{}, fmt.Errorf("%w: its pod is not a worker", pod.ErrNotAPod)
	}
	worker := workflow.Worker{Pool: shape, Pod: pod.ObserveWorker(found).Observation, Grace: pod.GracePeriod(found)}
	return Worker{Worker: worker, Owner: pod.RefOf(found).Owner}, nil
}
