package grpc

import (
	"context"
	"encoding/json"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
)

// limitMethods are about the limits of semaphores.
type limitMethods struct{ locks *app.Locks }

func (l limitMethods) mount(all service) {
	s := all.named(syncService).requiring("namespace")
	s.add("CreateSyncLimit", writeLimit(l.locks.CreateLimit))
	s.add("UpdateSyncLimit", writeLimit(l.locks.UpdateLimit))
	s.add("GetSyncLimit", unary(l.get))
	s.add("DeleteSyncLimit", empty(l.delete))
}

func readLimit(r wire.SyncLimit) app.LimitRequest {
	inDatabase := string(r.Type) == wire.SyncDatabase && r.ConfigMap == ""
	return app.LimitRequest{Namespace: r.Namespace, Key: r.Key, Limit: r.Limit, InDatabase: inDatabase}
}

func writeLimit(useCase func(context.Context, *app.Caller, app.LimitRequest) error) handler {
	return unary(func(c *call, r wire.SyncLimit) (wire.SyncLimit, error) {
		return r, useCase(c.Context(), c.Caller, readLimit(r))
	})
}

func (l limitMethods) get(c *call, r wire.SyncLimit) (wire.SyncLimit, error) {
	limit, err := l.locks.Limit(c.Context(), c.Caller, readLimit(r))
	return wire.SyncLimit{Type: json.RawMessage(wire.SyncDatabase), Namespace: r.Namespace, Key: r.Key, Limit: limit}, err
}

func (l limitMethods) delete(c *call, r wire.SyncLimit) error {
	return l.locks.DeleteLimit(c.Context(), c.Caller, readLimit(r))
}
