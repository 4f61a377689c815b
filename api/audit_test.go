package api

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// onlyWorkflows is a cluster whose one user may do all but purge to the workflows of one namespace, and nothing else.
type onlyWorkflows struct{ fewRights }

func (onlyWorkflows) ReviewAccess(_ context.Context, _ access.User, action access.Action) (bool, error) {
	return action.Namespace == "home" && action.Resource == "workflows" && action.Verb != "purge", nil
}

// askedAudit keeps the queries that reach it.
type askedAudit struct {
	pingable
	AuditStore
	queries []projections.AuditQuery
}

func (a *askedAudit) Audit(_ context.Context, query projections.AuditQuery) (projections.AuditPage, error) {
	a.queries = append(a.queries, query)
	return projections.AuditPage{}, nil
}

func TestTheAuditReadsOnlyTheKindsThatTheCallerMayList(t *testing.T) {
	gate, err := access.New(access.Options{Cluster: onlyWorkflows{}, ClusterTokens: true, ClusterTokenPrefixes: []string{"cluster-"}})
	require.NoError(t, err)
	store := &askedAudit{}
	router := (&Server{Access: gate, Store: store, Controller: controller.New(controller.Config{}), Draining: t.Context()}).Router()
	const token = "Bearer cluster-token"

	for _, route := range []string{"audit/", "audit/other", "audit/home?kind=WorkflowTemplate", "audit-stream/home?kind=Workflow,CronWorkflow"} {
		assert.Equal(t, http.StatusForbidden, ask(router, http.MethodGet, "/api/v1/"+route, token).Code, route)
	}
	assert.Equal(t, http.StatusForbidden, ask(router, http.MethodPost, "/api/v1/workflows/home/run/purge", token).Code)
	require.Empty(t, store.queries)

	var page projections.AuditPage
	require.NoError(t, json.Unmarshal(ask(router, http.MethodGet, "/api/v1/audit/home", token).Body.Bytes(), &page))
	assert.Equal(t, []events.Kind{events.KindCron, events.KindTemplate, events.KindBinding}, page.Withheld)
	assert.Equal(t, []projections.AuditQuery{{
		Namespace: "home", Kinds: []events.Kind{events.KindWorkflow, events.KindLock, events.KindCacheEntry, events.KindPurge}, Limit: auditPage,
	}}, store.queries)
}
