package grpc

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

type archiveMethods struct{ archive *app.Archive }

func (a archiveMethods) mount(all service) {
	s := all.named(archiveService)
	s.add("ListArchivedWorkflows", list(events.KindWorkflow, a.list))
	s.add("ListArchivedWorkflowLabelKeys", archiveLabels(a.archive.LabelKeys))
	s.add("ListArchivedWorkflowLabelValues", archiveLabels(a.archive.LabelValues))
	s.add("GetArchivedWorkflow", unary(a.get))
	s.add("DeleteArchivedWorkflow", empty(a.delete))
	s.add("ResubmitArchivedWorkflow", write(a.resubmit))
	s.add("RetryArchivedWorkflow", write(a.retry))
}

func (a archiveMethods) list(c *call, r listRequest, request app.ListRequest) (metav1.ListMeta, error) {
	return a.archive.List(c.Context(), c.Caller, app.ArchiveRequest{ListRequest: request, NamePrefix: r.NamePrefix})
}

func archiveLabels(useCase func(context.Context, *app.Caller, app.ArchiveRequest) ([]string, error)) handler {
	return unary(func(c *call, r listRequest) (wire.Labels, error) {
		selected, err := r.selection(events.KindWorkflow)
		if err != nil {
			return wire.Labels{}, err
		}
		found, err := useCase(c.Context(), c.Caller, app.ArchiveRequest{ListRequest: app.ListRequest{Selection: selected}})
		return wire.Labels{Items: found}, err
	})
}

func (a archiveMethods) get(c *call, r getRequest) (json.RawMessage, error) {
	return a.archive.Get(c.Context(), c.Caller, app.GetRequest{Ref: r.ref()})
}

func (a archiveMethods) delete(c *call, r getRequest) error {
	return a.archive.Delete(c.Context(), c.Caller, r.ref())
}

type (
	archiveResubmitRequest struct {
		wire.ResubmitRequest
		UID string `json:"uid"`
	}
	archiveRetryRequest struct {
		wire.RetryRequest
		UID string `json:"uid"`
	}
)

func (a archiveMethods) resubmit(c *call, r archiveResubmitRequest) (app.Written, error) {
	return a.archive.Resubmit(c.Context(), c.Caller, app.ResubmitRequest{
		Ref: app.Ref{Namespace: r.Namespace, Name: r.Name, UID: r.UID}, Memoized: r.Memoized, Parameters: r.Parameters, Key: c.key(),
	})
}

func (a archiveMethods) retry(c *call, r archiveRetryRequest) (app.Written, error) {
	return a.archive.Retry(c.Context(), c.Caller, app.ArchiveRetryRequest{
		Ref: app.Ref{Namespace: r.Namespace, Name: r.Name, UID: r.UID}, RestartSuccessful: r.RestartSuccessful,
		NodeSelector: r.NodeFieldSelector, Parameters: r.Parameters, Key: c.key(),
	})
}
