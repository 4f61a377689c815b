package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const (
	// firstVisit spares short steps, whose logs are read once, after their end.
	firstVisit = 2 * time.Second
	// Visits are a tenth of the container's age apart, within these bounds.
	visitsPerAge       = 10
	shortestVisitPause = pod.ComplaintInterval
	longestVisitPause  = 5 * time.Minute
	// doomedVisitPause is for a pod that is being deleted.
	doomedVisitPause = 2 * time.Second
	// forgetAfter counts from a container's end, or from when a check should have found it running. It outlasts the
	// wait for SaveLog.
	forgetAfter = 2 * time.Minute

	// Following a log takes a stream through the API server, and one of its node's inotify instances, of which
	// there are 128 by default. Pods that are being deleted have more room, since they need it only briefly.
	mostFollowed, mostFollowedOnNode     = 128, 8
	mostWithDoomed, mostWithDoomedOnNode = 256, 64
	// A namespace that has fewer than fewFollowed has room beyond mostFollowed, so that another cannot take it all.
	fewFollowed, mostWithFew = 8, 192
)

// logKeeper saves the logs of running containers, since a forced deletion, a dead node and a rotation give no notice.
// It follows as many as it has room for, and reads the others at each visit. It also passes on a shim's complaint
// that it cannot deliver its outputs. Nothing depends on it: SaveLog records whatever it has missed.
type logKeeper struct {
	store    Store
	cluster  Cluster
	executor Executor
	queue    *reconcileQueue
	// logBytes is Policy.LogBytes.
	logBytes int

	mu   sync.Mutex
	logs map[logKey]*runningLog
	// followed counts the logs that are being followed, in all, by node and by namespace.
	followed       int
	followedOnNode map[string]int
	followedIn     map[string]int
}

// runningLog is guarded by logKeeper.mu.
type runningLog struct {
	key  logKey
	node string
	// isStep is set for a container that does the step's own work.
	isStep          bool
	running, doomed bool
	// complained keeps visits frequent, however old the container is.
	complained               bool
	startedAt, seenAt, dueAt time.Time

	// visiting is set while a visit is queued or under way, and following while a read that follows the log is.
	visiting, following bool
	stopReading         context.CancelFunc
	// tail is the latest read's.
	tail *logTail
}

func (l *runningLog) pause(now time.Time) time.Duration {
	switch {
	case l.doomed:
		return doomedVisitPause
	case l.complained:
		return shortestVisitPause
	}
	return min(max(now.Sub(l.startedAt)/visitsPerAge, shortestVisitPause), longestVisitPause)
}

func (l *runningLog) end(now time.Time) {
	if l.running {
		l.running, l.seenAt = false, now
	}
}

func (l *runningLog) isStale(now time.Time) bool {
	if l.running {
		return now.Sub(l.seenAt) > workflow.SlowestBeat+forgetAfter
	}
	return now.Sub(l.seenAt) > forgetAfter
}

func newLogKeeper(store Store, cluster Cluster, executor Executor, queue *reconcileQueue, logBytes int) *logKeeper {
	return &logKeeper{
		store: store, cluster: cluster, executor: executor, queue: queue, logBytes: logBytes,
		logs: map[logKey]*runningLog{}, followedOnNode: map[string]int{}, followedIn: map[string]int{},
	}
}

// notice takes any news of a pod, from the watch or from a check.
func (k *logKeeper) notice(seen *corev1.Pod) {
	ref, now := pod.RefOf(seen), k.store.Now()
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, container := range pod.Logged(seen) {
		key := logKey{ref, container.Name}
		log := k.logs[key]
		if !container.Running {
			if log != nil {
				log.end(now)
			}
			continue
		}
		if log == nil {
			log = &runningLog{
				key: key, node: seen.Spec.NodeName, isStep: container.IsStep,
				startedAt: cmp.Or(container.StartedAt, now), dueAt: now.Add(firstVisit),
			}
			k.logs[key] = log
		}
		log.running, log.seenAt = true, now
		if seen.DeletionTimestamp != nil && !log.doomed {
			log.doomed, log.dueAt = true, now
			k.visit(log, now)
		}
	}
}

// visitDue also forgets the logs that are over, or are now another replica's.
func (k *logKeeper) visitDue(own events.Shards) {
	now := k.store.Now()
	k.mu.Lock()
	defer k.mu.Unlock()
	var due []*runningLog
	for key, log := range k.logs {
		neverRead := !log.running && log.tail == nil && !log.visiting && !log.following
		if neverRead || log.isStale(now) || !own.Has(key.pod.Owner.UID) {
			k.forget(log)
		} else if !log.dueAt.After(now) {
			due = append(due, log)
		}
	}
	slices.SortFunc(due, func(a, b *runningLog) int {
		return cmp.Or(
			a.dueAt.Compare(b.dueAt),
			cmp.Compare(a.key.pod.UID, b.key.pod.UID),
			cmp.Compare(a.key.container, b.key.container),
		)
	})
	for _, log := range due {
		k.visit(log, now)
	}
}

// nextComplaint is when a log that holds a complaint is next read, or the zero time.
func (k *logKeeper) nextComplaint() (next time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, log := range k.logs {
		if log.complained && log.running && !log.visiting {
			next = moment.Earliest(next, log.dueAt)
		}
	}
	return next
}

func (k *logKeeper) forget(log *runningLog) {
	delete(k.logs, log.key)
	log.running = false
	if log.stopReading != nil {
		log.stopReading()
	}
}

// visit saves what a follower has gathered, or else starts a read. It needs mu.
func (k *logKeeper) visit(log *runningLog, now time.Time) {
	if log.visiting {
		return
	}
	log.dueAt = now.Add(log.pause(now))
	place := Place{Queue: QueueLogs, Namespace: log.key.pod.Owner.Namespace}
	if k.mayFollow(log) {
		place.Queue = QueueFollowedLogs
		k.setFollowing(log, true)
		k.executor.Go(place, func(ctx context.Context) {
			k.read(ctx, log, true)
			k.change(func() { k.setFollowing(log, false) })
		})
		return
	}
	log.visiting = true
	onlySave := log.following || !log.running
	k.executor.Go(place, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if !onlySave {
			k.read(ctx, log, false)
		} else if tail := k.tailOf(log.key); tail != nil {
			_ = k.save(ctx, log.key, tail) // The next visit tries again.
		}
		k.change(func() { log.visiting = false })
	})
}

func (k *logKeeper) mayFollow(log *runningLog) bool {
	if !log.isStep || log.following || !log.running || k.logBytes == 0 {
		return false
	}
	if log.doomed {
		return k.followed < mostWithDoomed && k.followedOnNode[log.node] < mostWithDoomedOnNode
	}
	most := mostFollowed
	if k.followedIn[log.key.pod.Owner.Namespace] < fewFollowed {
		most = mostWithFew
	}
	return k.followed < most && k.followedOnNode[log.node] < mostFollowedOnNode
}

func (k *logKeeper) setFollowing(log *runningLog, following bool) {
	change := -1
	if following {
		change = 1
	}
	log.following = following
	k.followed += change
	addTo(k.followedOnNode, log.node, change)
	addTo(k.followedIn, log.key.pod.Owner.Namespace, change)
}

func addTo(counts map[string]int, key string, change int) {
	counts[key] += change
	if counts[key] == 0 {
		delete(counts, key)
	}
}

func (k *logKeeper) change(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
}

// tailOf gives nil for a log that this process has not read.
func (k *logKeeper) tailOf(key logKey) *logTail {
	k.mu.Lock()
	defer k.mu.Unlock()
	if log := k.logs[key]; log != nil {
		return log.tail
	}
	return nil
}

// read goes on from the last line that was saved. After a failure, the next visit does the same.
func (k *logKeeper) read(ctx context.Context, log *runningLog, follow bool) {
	var saved []byte
	if earlier := k.tailOf(log.key); earlier != nil {
		if err := k.save(ctx, log.key, earlier); err != nil {
			return
		}
		saved = earlier.savedLine()
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	k.change(func() { log.stopReading = stop })
	tail := newLogTail(max(k.logBytes, pod.ComplaintBytes), follow, saved)
	stream, err := k.cluster.Logs(reading, log.key.pod, tail.options(log.key.container))
	if err == nil {
		k.change(func() { log.tail = tail })
		_ = tail.read(stream) // What came before a failure is still worth saving.
		_ = k.save(ctx, log.key, tail)
	}
	if errors.Is(err, ErrNotFound) || tail.sawTheEnd() {
		k.change(func() {
			now := k.store.Now()
			log.end(now)
			log.dueAt = now.Add(shortestVisitPause)
		})
	}
}

// save adds a tail's new lines to the store.
func (k *logKeeper) save(ctx context.Context, key logKey, tail *logTail) error {
	text, news := tail.unsaved()
	if len(news) == 0 {
		return nil
	}
	if limit := k.logBytes; limit > 0 {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if _, err := k.addToSavedLog(ctx, key, text, limit); err != nil {
			return err
		}
	}
	tail.release(text)
	if cause, found := pod.ComplaintIn(news, key.pod.Name); found {
		k.passOn(key, cause)
	}
	return nil
}

// passOn has the workflow commit on hearing of it: a Wakeline that cannot loses count of how long the trouble
// has lasted.
func (k *logKeeper) passOn(key logKey, cause string) {
	owner := key.pod.Owner
	k.queue.post(events.Stream{UID: owner.UID, Namespace: owner.Namespace}, func(mail *mailbox) {
		mail.hints, mail.due = append(mail.hints, workflow.DeliveryFailing{Pod: key.pod.Name, Cause: cause}), true
	})
	k.change(func() {
		if log := k.logs[key]; log != nil {
			log.complained = true
			log.dueAt = moment.Earliest(log.dueAt, k.store.Now().Add(shortestVisitPause))
		}
	})
}
