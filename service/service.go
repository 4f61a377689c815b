// Package service wires the store, a cluster, the controller and the API into one running Wakeline.
package service

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// Cluster is where pods run: Kubernetes, or the local runner.
type Cluster interface {
	controller.Cluster
	api.Logs
	// Watch tells listener of pods until ctx ends.
	Watch(ctx context.Context, listener controller.PodListener) error
}

// Options are all that a Wakeline is made from.
type Options struct {
	DatabaseURL string
	Cluster     func(installation string) (Cluster, error)
	Listeners   []net.Listener
	Token       string
	Shim        pod.Shim
	Log         zerolog.Logger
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
	cluster, err := options.Cluster(store.Installation)
	if err != nil {
		return err
	}
	options.Shim.Secret = store.Secret
	workers, changes := controller.NewWorkers(), &api.Changes{}
	engine := controller.New(controller.Config{
		Store: store, Cluster: cluster, Executor: workers, Entropy: rand.Reader, Log: options.Log,
		Committed: func(change controller.Change) { changes.Publish(change.Stream) },
		Pods:      pod.Settings{Installation: store.Installation, Shim: options.Shim},
	})

	parts, draining := errgroup.WithContext(ctx)
	routes := &api.Server{
		Controller: engine, Store: store, Logs: cluster, Changes: changes,
		Token: options.Token, Version: Version(), Log: options.Log, Draining: draining,
	}
	server := &http.Server{Handler: routes.Router(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	// The controller stops after the server, since requests under way need it.
	working, stopWorking := context.WithCancel(context.WithoutCancel(ctx))
	parts.Go(func() error { workers.Run(working); return nil })
	parts.Go(func() error { engine.Run(working); return nil })
	parts.Go(func() error { return cluster.Watch(working, engine) })
	for _, listener := range options.Listeners {
		parts.Go(func() error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
	}
	parts.Go(func() error {
		defer stopWorking()
		<-draining.Done()
		patience, cancel := context.WithTimeout(working, drainTimeout)
		defer cancel()
		if server.Shutdown(patience) != nil {
			return server.Close()
		}
		return nil
	})
	if options.Ready != nil {
		options.Ready()
	}
	return parts.Wait()
}
