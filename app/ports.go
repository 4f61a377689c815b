package app

import (
	"context"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/artifact"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Store is what the use cases read. Every write to a history but a purge goes through the controller.
type Store interface {
	controller.Store
	listingStore
	auditStore
	overviewStore
	usageStore
	sessionStore
	mirrorStore
	Ping(ctx context.Context) error
	// Writable gives the controller.StoreFault that keeps a write from succeeding now, or nil. It makes no call.
	Writable() error
}

type listingStore interface {
	Get(ctx context.Context, uid string, withManifest bool) (projections.Listing, error)
	List(ctx context.Context, query projections.Query) ([]projections.Listing, error)
	Count(ctx context.Context, query projections.Query, atMost int) (int, error)
	// Followers gives the live streams that follow a topic, by name and without their manifests.
	Followers(ctx context.Context, namespace, topic string, limit int) ([]projections.Listing, error)
	RunsNamedBetween(ctx context.Context, namespace, first, last string, limit int) ([]events.Run, error)
	LabelKeys(ctx context.Context, namespace string) ([]string, error)
	LabelValues(ctx context.Context, namespace, key string) ([]string, error)
	// NamespacesInUse lists those that have had any object.
	NamespacesInUse(ctx context.Context, limit int) ([]string, error)
}

type auditStore interface {
	Audit(ctx context.Context, query projections.AuditQuery) (projections.AuditPage, error)
	LatestAudit(ctx context.Context, query projections.AuditQuery) (projections.AuditPage, error)
	Purge(ctx context.Context, uid, actor, reason string) (events.WorkflowPurged, error)
	// PurgedName outlasts the workflow that it tells of.
	PurgedName(ctx context.Context, uid string) (string, error)
}

type overviewStore interface {
	Buckets(ctx context.Context, window projections.Window) ([]projections.Bucket, error)
	FailedSteps(ctx context.Context, uids []string) (map[string]events.FailedStep, error)
	// In these, the empty namespace stands for all.
	LatestFailures(ctx context.Context, namespaces []string, since time.Time, limit int) ([]projections.Listing, error)
	AwaitedLocks(ctx context.Context, namespaces []string, limit int) ([]projections.Listing, error)
	TroubledListings(ctx context.Context, kind events.Kind, namespaces []string, limit int) ([]projections.Listing, error)
	FlaggedWorkflows(ctx context.Context, by projections.Flagged, namespaces []string, limit int) ([]projections.Listing, error)
}

// sessionStore has the sessions that have been ended, on whichever replica.
type sessionStore interface {
	EndSession(ctx context.Context, id string, keepUntil time.Time) error
	SessionEnded(ctx context.Context, id string) (bool, error)
}

// mirrorStore records which Kubernetes object stands for which stream.
type mirrorStore interface {
	Mirror(ctx context.Context, kind events.Kind, namespace, name string) (Mirror, error)
	Mirrors(ctx context.Context, kind events.Kind) ([]Mirror, error)
	SaveMirror(ctx context.Context, m Mirror) (revision int, err error)
	DropMirror(ctx context.Context, m Mirror) error
}

// PodLogs streams a container's log. It gives ErrNotFound if there is none.
type PodLogs interface {
	Logs(ctx context.Context, ref pod.Ref, options corev1.PodLogOptions) (io.ReadCloser, error)
}

// ArtifactStores reaches a store with a namespace's credentials.
type ArtifactStores interface {
	// Open gives ErrNotFound for a key that is no object.
	Open(ctx context.Context, at artifact.Place) (body io.ReadCloser, size int64, err error)
	// List gives the whole keys under a folder. One that ends in a slash is a folder that may be empty.
	List(ctx context.Context, at artifact.Place) ([]string, error)
	// Put stores the content as it is.
	Put(ctx context.Context, at artifact.Place, content io.Reader) error
}
