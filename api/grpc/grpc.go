// Package grpc serves Argo's gRPC services. A handler reads a request, calls one use case, and writes its answer.
//
// A method is a route of package web, so it shares the port, the credentials and the limits of the other doors. The
// framing is done here: grpc-go can share a port only through a handler that buffers requests without a limit.
package grpc

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
)

// Mount adds the methods.
func Mount(routes *web.Routes, useCases *app.App, version wire.Version) {
	all := service{routes: routes, bodies: useCases.Service.Bodies, answers: &answers{}}
	objectMethods{useCases.Objects, useCases.Manifests}.mount(all)
	submissionMethods{useCases.Submissions}.mount(all)
	workflowMethods{useCases.Workflows}.mount(all)
	cronMethods{useCases.Crons}.mount(all)
	watchMethods{useCases.Watches, useCases.Logs}.mount(all)
	archiveMethods{useCases.Archive}.mount(all)
	limitMethods{useCases.Locks}.mount(all)
	infoMethods{version}.mount(all)
}

// The services.
const (
	workflowService        = "workflow.WorkflowService"
	templateService        = "workflowtemplate.WorkflowTemplateService"
	clusterTemplateService = "clusterworkflowtemplate.ClusterWorkflowTemplateService"
	cronService            = "cronworkflow.CronWorkflowService"
	archiveService         = "workflowarchive.ArchivedWorkflowService"
	eventService           = "event.EventService"
	syncService            = "sync.SyncService"
	infoService            = "info.InfoService"
)

// errDowngraded comes before anything is done, since such a proxy would drop the trailers that tell of the outcome.
var errDowngraded = app.Errorf(app.CodeUnimplemented,
	"a proxy has passed this gRPC call on by HTTP/1: have it forward gRPC, as the chart's ingress.grpc does, or set ARGO_HTTP1=true")

// service adds methods to the table of routes.
type service struct {
	routes  *web.Routes
	bodies  app.Bodies
	answers *answers
	name    string
	// required are the fields that REST has in its path, where they cannot be left out.
	required []string
}

func (s service) named(name string) service {
	s.name = name
	return s
}

func (s service) requiring(fields ...string) service {
	s.required = fields
	return s
}

func (s service) add(name string, handle handler) {
	path := "/" + s.name + "/" + name
	method, isDefined := transcode.Methods()[path]
	if !isDefined {
		panic(fmt.Sprintf("the tables do not define %s", path))
	}
	s.routes.Post(path, func(c *web.Call) error {
		if !c.IsGRPC() {
			return web.ErrNoRoute
		}
		if c.ProtoMajor < 2 {
			return errDowngraded
		}
		reading, release := context.WithCancel(c.Context())
		defer release()
		request, err := readRequest(reading, c, s.bodies, method.Request)
		if err != nil {
			return err
		}
		for _, field := range s.required {
			if method.Request.Field(field) != nil && !gjson.GetBytes(request, field).Exists() {
				return app.Invalid("%s: is required", field)
			}
		}
		read := &call{Call: c, request: request, releaseRequest: release, answer: method.Answer, answers: s.answers, bodies: s.bodies}
		if err := handle(read); err != nil {
			return err
		}
		c.EndGRPC(nil)
		return nil
	})
}

// call is one of a method, with its request as JSON.
type call struct {
	*web.Call
	request json.RawMessage
	// releaseRequest stops counting the request's memory before the call has ended.
	releaseRequest func()
	answer         *transcode.Message
	answers        *answers
	bodies         app.Bodies
}

type handler func(*call) error

// key is the call's idempotency key. What it says of the request is stored as a hash, and must not change.
func (c *call) key() app.Key {
	key := app.Key{Value: c.Header.Get(wire.KeyHeader)}
	if key.Value != "" {
		key.Request = fmt.Appendf(nil, "%q %s", c.URL.Path, c.request)
	}
	return key
}

// typed reads the request by the rules of a REST body. A field that the type lacks is a fault.
func typed[Request any](handle func(*call, Request) error) handler {
	return func(c *call) error {
		var request Request
		if err := spec.DecodeJSON(c.request, &request).Err(); err != nil {
			return err
		}
		return handle(c, request)
	}
}

// unary serves a method that has one answer.
func unary[Request, Answer any](answer func(*call, Request) (Answer, error)) handler {
	return typed(func(c *call, request Request) error {
		value, err := answer(c, request)
		if err != nil {
			return err
		}
		document, isEncoded := any(value).(json.RawMessage)
		if !isEncoded {
			document, err = json.Marshal(value)
		}
		if err != nil {
			return err
		}
		return c.reply(pieces{c.encode(c.answer, document).Bytes})
	})
}

// empty serves a method whose answer has no fields.
func empty[Request any](act func(*call, Request) error) handler {
	return unary(func(c *call, request Request) (wire.Nothing, error) { return wire.Nothing{}, act(c, request) })
}

// write serves a method that shows the object that it has written.
func write[Request any](act func(*call, Request) (app.Written, error)) handler {
	return unary(func(c *call, request Request) (json.RawMessage, error) {
		written, err := act(c, request)
		if err != nil {
			return nil, err
		}
		return written.Object()
	})
}

func refOf(named wire.PathFields) app.Ref {
	return app.Ref{Namespace: named.Namespace, Name: named.Name}
}
