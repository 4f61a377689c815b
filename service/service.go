// Package service wires the store, a cluster, the controller and the API into one running Wakeline.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/adapters/notify"
	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/prometheus"
	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/projections"
)

// Cluster is where pods run: Kubernetes, or the local runner.
type Cluster interface {
	controller.Cluster
	app.PodLogs
	// Secret gives nil for one that does not exist.
	Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error)
	// Watch tells listener of pods until ctx ends.
	Watch(ctx context.Context, listener controller.PodListener) error
}

// EventEmitter passes commits on, in its own time.
type EventEmitter interface {
	Committed(controller.Change)
	Run(ctx context.Context, log zerolog.Logger)
}

// Options are all that a Wakeline is made from.
type Options struct {
	DatabaseURL string
	Cluster     func(installation string) (Cluster, error)
	Listeners   []net.Listener
	Shim        pod.Shim
	Policy      controller.Policy
	// Access is the ways in. Limits and SignInCode are app.Config's.
	Access     access.Options
	Limits     app.Limits
	SignInCode access.Secret
	// Additions, BasePath and TrustedProxies are web.Options'.
	Additions      projections.Additions
	BasePath       string
	TrustedProxies []netip.Prefix
	// Prices are app.Config's.
	Prices *projections.Prices
	// Certificate, if set, makes every listener serve HTTPS.
	Certificate *Certificate
	// ArtifactFolder is the folder store, if there is one. ArtifactEndpoints are app.Config's.
	ArtifactFolder    string
	ArtifactEndpoints []string
	Retention         Retention
	Keep              Keep
	// NotifyGuard says which addresses notifiers may reach, and DashboardURL what their messages link to.
	NotifyGuard  notify.Guard
	DashboardURL string
	// Replica names this process among those that share the database. Without it, no other may be running.
	Replica string
	// MainContainer, Workers, InstanceID and Namespaces are pod.Settings'.
	MainContainer *corev1.Container
	Workers       pod.Workers
	InstanceID    string
	Namespaces    []string
	// Bridge, if set, is the cluster whose objects are taken in and mirrored.
	Bridge *rest.Config
	// EventEmitter, if set, hears of every commit.
	EventEmitter EventEmitter
	// Collector, if set, is sent the traces of the runs that Policy.ExportsTraces has marked.
	Collector controller.TraceCollector
	Log       zerolog.Logger
	// Ready, if set, is called once requests are served.
	Ready func()
}

// drainTimeout is how long requests under way may take once the service is told to stop.
const drainTimeout = 10 * time.Second

// Run serves until ctx ends. Pods are left running: the next start finds them.
func Run(ctx context.Context, options Options) error {
	store, err := postgres.Open(ctx, options.DatabaseURL)
	if err != nil {
		return err
	}
	defer store.Close()
	if options.Replica == "" {
		if err := store.RunAlone(ctx); err != nil {
			return err
		}
	}
	cluster, err := options.Cluster(store.Installation)
	if err != nil {
		return err
	}
	gate, err := newGate(options.Access, cluster)
	if err != nil {
		return err
	}
	options.Shim.Secret = store.Secret
	workers, changes := controller.NewWorkers(), &app.Changes{}
	metrics, peers := newMetrics(store, workers, options), peersOf(store, options.Replica)
	engine := controller.New(controller.Config{
		Peers: peers, Replica: options.Replica, Meter: metrics.Meter(),
		Store: store, Cluster: cluster, Executor: workers, Entropy: rand.Reader, Log: options.Log,
		Policy: options.Policy, Resumed: metrics.Resumed, Notifications: newNotifications(store, cluster, options),
		Pods: pod.Settings{
			Installation: store.Installation, InstanceID: options.InstanceID, Namespaces: options.Namespaces,
			Shim: options.Shim, MainContainer: options.MainContainer, ArtifactFolder: options.ArtifactFolder,
			Workers: options.Workers,
		},
		Memory: newBudget(options.Log), Suspects: store.Suspects(), Build: Version().Version + " " + Version().GitCommit,
		Committed: func(change controller.Change) {
			metrics.Committed(change)
			changes.Publish(change.Stream)
			if options.EventEmitter != nil {
				options.EventEmitter.Committed(change)
			}
		},
	})
	metrics.Memory(engine.Memory, engine.Suspects)
	metrics.Pools(engine.Pools.Counts)
	parts, draining := errgroup.WithContext(ctx)
	useCases := app.New(app.Config{
		Engine: engine, Store: store, Logs: cluster, Changes: changes,
		Artifacts: artifactStores{cluster, options.ArtifactFolder}, ArtifactEndpoints: options.ArtifactEndpoints,
		Access: gate, Sealer: store.Secret, Limits: options.Limits, Memory: engine.Memory, Prices: options.Prices,
		SignInCode: options.SignInCode, SignInToken: options.Access.AdminToken, Log: options.Log, Draining: draining,
	})
	runBridge, err := withBridge(ctx, options, useCases, engine)
	if err != nil {
		return err
	}
	reached := web.Options{BasePath: options.BasePath, TrustedProxies: options.TrustedProxies, Log: options.Log}
	reached.Additions = options.Additions
	routes := api.Router(useCases, api.Options{Options: reached, Version: Version(), Metrics: metrics})
	// The controller stops after the server, since requests under way need it.
	working, stopWorking := context.WithCancel(context.WithoutCancel(ctx))
	parts.Go(func() error { work(working, engine, workers, changes); return nil })
	parts.Go(func() error { store.Monitor.Run(working, options.Log); return nil })
	parts.Go(func() error { return cluster.Watch(working, engine.Pods) })
	parts.Go(func() error { return stopWhenOutdated(draining, store) })
	parts.Go(func() error { runBridge(draining); return nil })
	parts.Go(func() error { runChores(working, options, store, engine, metrics); return nil })
	parts.Go(func() error { defer stopWorking(); return serve(draining, routes, options) })
	if options.Ready != nil {
		options.Ready()
	}
	return parts.Wait()
}

// runChores does what no workflow waits for, until ctx ends.
func runChores(ctx context.Context, options Options, store *postgres.Store, engine *controller.Controller, metrics *prometheus.Metrics) {
	var chores sync.WaitGroup
	chores.Go(func() { options.Retention.purge(ctx, store, options.Log) })
	chores.Go(func() { options.Retention.trim(ctx, store, options.Log) })
	chores.Go(func() { options.Keep.run(ctx, store, engine, options.Log) })
	chores.Go(func() { exportTraces(ctx, options, store, metrics, engine.Memory) })
	if options.EventEmitter != nil {
		chores.Go(func() { options.EventEmitter.Run(ctx, options.Log) })
	}
	chores.Wait()
}

// stopWhenOutdated ends a replica that was away while the others raised the format level.
func stopWhenOutdated(ctx context.Context, store *postgres.Store) error {
	select {
	case <-store.Outdated():
		return controller.ErrOutdated
	case <-ctx.Done():
		return nil
	}
}

func newGate(options access.Options, cluster Cluster) (*access.Gate, error) {
	options.ReadSecret = func(ctx context.Context, namespace, name string) (map[string][]byte, error) {
		secret, err := cluster.Secret(ctx, namespace, name)
		if secret == nil {
			return nil, err
		}
		return secret.Data, err
	}
	return access.New(options)
}

// serve returns once ctx has ended and the requests under way are answered.
func serve(ctx context.Context, routes http.Handler, options Options) error {
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 128 << 10}
	// A gRPC client starts with HTTP/2, with TLS or without.
	server.Protocols = &http.Protocols{}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	// It has all its watches on one connection. Pings keep that open through a load balancer, and find a peer that has gone.
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams: cmp.Or(options.Limits.OpenRequests, app.DefaultOpenRequests) + 1,
		SendPingTimeout:      30 * time.Second, PingTimeout: 2 * time.Minute,
	}
	server.ErrorLog = slog.NewLogLogger(zerolog.NewSlogHandler(options.Log), slog.LevelInfo)
	parts, draining := errgroup.WithContext(ctx)
	accept := server.Serve
	if certificate := options.Certificate; certificate != nil {
		server.TLSConfig = certificate.config()
		accept = func(listener net.Listener) error { return server.ServeTLS(listener, "", "") }
		parts.Go(func() error { certificate.follow(draining, options.Log); return nil })
	}
	for _, listener := range options.Listeners {
		parts.Go(func() error {
			if err := accept(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
	}
	parts.Go(func() error {
		<-draining.Done()
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		if server.Shutdown(patience) != nil {
			return server.Close()
		}
		return nil
	})
	return parts.Wait()
}
