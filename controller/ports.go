package controller

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// What a Store says went wrong. After any other error of Append, the outcome is unknown.
var (
	ErrNotFound = errors.New("not found")
	// ErrConflict says that another writer appended first.
	ErrConflict = errors.New("the stream has moved on")
	// ErrExists says that a new stream's UID, or its name among the live ones, is taken.
	ErrExists = errors.New("already exists")
)

// clock is a Store, for a part that only tells the time by it.
type clock interface{ Now() time.Time }

// Histories is the part of a Store that a fold needs.
type Histories interface {
	// Events gives a stream's records after a version, at most limit of them unless that is 0. If one has a type or a
	// field that this release does not know, it gives none, and events.ErrNewerFormat.
	Events(ctx context.Context, uid string, after, limit int) ([]events.Record, error)
	// Page is Events with a limit above 0, and also ends with the record that takes it to PageBytes.
	Page(ctx context.Context, uid string, after, limit int) (Page, error)
	// Checkpoint gives the last one that a listing of the stream carried, or nil.
	Checkpoint(ctx context.Context, uid string) (json.RawMessage, error)
}

// Store keeps the histories. storetest.Run holds every implementation to the same behaviour.
type Store interface {
	Histories
	// Now is the store's clock, which every due time is on, to the microsecond.
	Now() time.Time
	// Level is the highest format level that may be written. It rises as leases are renewed.
	Level() events.Level
	// Append commits all of the changes, or none. It gives events.ErrLevelTooHigh for a record above Level, and
	// ErrOutdated once the store is at a level that this release does not read.
	Append(ctx context.Context, changes ...Change) error
	// Heads leaves out the streams that do not exist.
	Heads(ctx context.Context, uids ...string) ([]Head, error)
	// Due gives the streams of some shards whose wake time is within that long from now, the earliest first.
	// After them, and beyond the limit, come those that have notices.
	Due(ctx context.Context, shards events.Shards, within time.Duration, limit int) ([]Head, error)
	// Notices gives the oldest of those that a stream has not heard. An append leaves one, in its own commit, for each
	// stream that follows the topic of one of its events: see projections.FollowedBy.
	Notices(ctx context.Context, follower string, limit int) ([]Notice, error)
	// Attended gives the streams of some shards whose last change said so, whatever their wake time.
	Attended(ctx context.Context, shards events.Shards) ([]events.Stream, error)
	// Demands gives those of every stream whose last change had any.
	Demands(ctx context.Context) ([]Demands, error)
	// Stranded gives the streams of some shards whose wake time was set by a clock that was over ClockSlack ahead.
	Stranded(ctx context.Context, shards events.Shards) ([]events.Stream, error)
	// Continuity says what has become of the store since the last call. Calls must not overlap.
	Continuity(ctx context.Context) (Continuity, error)
	// Find gives the listing of the live stream of that name, or else of the newest that had it.
	Find(ctx context.Context, kind events.Kind, namespace, name string, withManifest bool) (projections.Listing, error)
	// Successes gives those that have succeeded among a family's newest RunsSearched runs, live or not, the newest first.
	Successes(ctx context.Context, family projections.Family, limit int) ([]projections.Listing, error)
	// SaveLog keeps a container's log beside its workflow's history. It gives ErrConflict if there is one
	// already, other than replaced.
	SaveLog(ctx context.Context, workflowUID, pod, container string, replaced, compressed []byte) error
	SavedLog(ctx context.Context, workflowUID, pod, container string) (compressed []byte, err error)
}

// Change is one stream's part of a commit. Without records it checks the version and sets the wake time.
type Change struct {
	Stream events.Stream
	// Expected is the version that the records follow. 0 opens the stream.
	Expected int
	// Tip is that of the state which was decided on. The change is refused unless the event at Expected has its hash,
	// and a commit moves it to the last of the records. It may be nil for a stream that is being opened.
	Tip     *events.Tip
	Records []events.Record
	// Listing is the projection after the records.
	Listing projections.Listing
	// WakeAt is the zero time for never. Nudges is the count in a Head that the writer has acted on, or 0. The wake
	// time is not postponed while there is a nudge that no writer has heard of.
	WakeAt time.Time
	Nudges int
	// Attended says that the stream's replica looks at something outside for it before that time, by a reminder.
	Attended bool
	// Demands are a workflow's on the pools of its namespace, which another replica may tend.
	Demands []pool.Demand
	// Nudge are streams to wake now.
	Nudge []string
	// Heard are notices of the stream's, which the commit removes. It gives ErrConflict if one has gone already.
	Heard []Notice
	// Occurrences are what the records have to tell notifiers, and Settled the IDs of the stream's own deliveries that
	// they end. See Outbox.
	Occurrences []notifier.Occurrence
	Settled     []string
}

// Notice tells a follower of one event of another stream in its namespace.
type Notice struct {
	UID, Name string
	Version   int
	Time      time.Time
}

// Demands are those of one workflow's last change.
type Demands struct {
	Stream  events.Stream
	Demands []pool.Demand
}

// Head is where a stream stands.
type Head struct {
	Stream     events.Stream
	Version    int
	Live       bool
	WakeAt     time.Time
	Phase      events.Phase
	FinishedAt time.Time
	// Nudges counts all that it has had. NudgedBy has the streams that made those which no writer has heard of.
	Nudges   int
	NudgedBy []string
}

// Cluster runs pods. Every write can be repeated, and touches only the object that its Ref matches. An
// error is transient unless it is a *Refusal.
type Cluster interface {
	PluginSource
	// CreatePod gives the pod that exists afterwards, which an earlier call may have made.
	CreatePod(ctx context.Context, wanted *corev1.Pod) (*corev1.Pod, error)
	// FindPods asks the cluster itself, not a cache, for the owner's pods of those names. It may give others of its
	// pods too.
	FindPods(ctx context.Context, owner pod.Owner, names []string) ([]*corev1.Pod, error)
	// StopPod ends a pod's containers and keeps their logs.
	StopPod(ctx context.Context, ref pod.Ref) error
	// LabelPod sets Argo's label "completed" to true.
	LabelPod(ctx context.Context, ref pod.Ref) error
	DeletePod(ctx context.Context, ref pod.Ref, force bool) error
	// Logs streams a container's log. It gives ErrNotFound if there is none.
	Logs(ctx context.Context, ref pod.Ref, options corev1.PodLogOptions) (io.ReadCloser, error)
	ApplyBudget(ctx context.Context, wanted *policyv1.PodDisruptionBudget) error
	DeleteBudget(ctx context.Context, ref pod.Ref) error
	// Inventory lists the installation's objects. It may lag.
	Inventory(ctx context.Context) (pods []*corev1.Pod, budgets []pod.Ref, err error)
	// CreateObject makes a volume claim or an anchor, and gives the UID of the one that exists afterwards.
	CreateObject(ctx context.Context, wanted metav1.Object) (uid string, err error)
	DeleteObject(ctx context.Context, ref pod.ObjectRef) error
	// Objects lists the installation's volume claims and anchors.
	Objects(ctx context.Context) ([]pod.ObjectRef, error)
	// ConfigMap gives nil for one that does not exist.
	ConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error)
	Entrypoint(ctx context.Context, query pod.ImageQuery) (pod.Entrypoint, error)
	// IdentifyPod says which pod a worker's token is bound to, or gives pod.ErrNotAPod.
	IdentifyPod(ctx context.Context, token string) (pod.Identity, error)
}

// Refusal is an answer that asking again will not change.
type Refusal struct {
	Err error
	// Final says that the fault is in the manifest, so that retrying the step will not help either.
	Final bool
}

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

// PodListener hears of the installation's pods. These are hints: they make things sooner, and any may be lost.
type PodListener interface {
	// PodChanged has a nil before for a pod that is seen for the first time.
	PodChanged(before, after *corev1.Pod)
	PodRemoved(last *corev1.Pod)
	// Shards gives those whose pods it wants, and a channel that closes when that changes.
	Shards() (events.Shards, <-chan struct{})
}

// Queue is a work queue, with workers of its own. It keeps one kind of slow work from holding up another.
type Queue int

// The work queues.
const (
	QueueReconciles Queue = iota
	QueuePods
	QueueCleanUp
	QueueLookups
	QueueImages
	QueueLogs
	QueueFollowedLogs
	// QueueChecks asks for pods and stops them, which must not wait for creates that admission holds up.
	QueueChecks
	// QueueCostly has the reconciles and the pods of workflows whose expressions have just cost much.
	QueueCostly
	// QueueNotifications routes and sends them.
	QueueNotifications
	queueCount
)

// QueueNames are for metrics.
var QueueNames = [queueCount]string{
	QueueReconciles: "looks", QueuePods: "pods", QueueCleanUp: "clean-up", QueueLookups: "lookups",
	QueueLogs: "logs", QueueFollowedLogs: "followed-logs", QueueImages: "images",
	QueueChecks: "checks", QueueCostly: "costly", QueueNotifications: "notifications",
}

// Place says when a job is served.
type Place struct {
	Queue     Queue
	Namespace string
	// Fresh is set for a workflow that has no pod yet.
	Fresh bool
}

// Executor runs jobs some time later, in any order. Go does not block.
type Executor interface {
	Go(place Place, job func(context.Context))
	// Waiting counts a namespace's jobs that have not begun.
	Waiting(queue Queue, namespace string) int
}

// Peers are the replicas that share a store.
type Peers interface {
	// Renew takes or extends a replica's lease, and gives all that have one, in order. The lease says which format
	// level its replica reads. One that has been held for its length raises the store's to the lowest among them all,
	// and from then on a replica that reads less gets ErrOutdated.
	Renew(ctx context.Context, replica string, length time.Duration) ([]string, error)
	Resign(ctx context.Context, replica string) error
	// Tell passes a hint to the others, some time soon or never. It does not block.
	Tell(news News)
}

// News is what one replica has committed.
type News struct {
	Changed []events.Stream `json:"changed,omitempty"`
	// Due are the shards that have a stream to reconcile now.
	Due events.Shards `json:"due,omitempty"`
	// Pools are those that have a pool with a step to give out or to stop.
	Pools events.Shards `json:"pools,omitempty"`
}

// Meter is told how long things take. It must not block.
type Meter interface {
	// Reacted is from when news of a pod or an effect came in until what follows from it was committed.
	Reacted(lag time.Duration)
	// Woke is how long after its wake time a stream was found due.
	Woke(lag time.Duration)
	Appended(took time.Duration, events int, err error)
	Performed(kind workflow.EffectKind, took time.Duration, err error)
	// Swept counts the budgets that the cluster has for workflows that are long finished or unknown, on any shard.
	Swept(leakedBudgets int)
}

type noMeter struct{}

func (noMeter) Reacted(time.Duration)                               {}
func (noMeter) Swept(int)                                           {}
func (noMeter) Woke(time.Duration)                                  {}
func (noMeter) Appended(time.Duration, int, error)                  {}
func (noMeter) Performed(workflow.EffectKind, time.Duration, error) {}
