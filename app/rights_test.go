package app_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// withoutCaller are the methods that take no caller: what comes before there is one, and what tells nothing of a tenant.
var withoutCaller = []string{
	"Callers.", "Sessions.", "Pods.", "Service.Ready", "Service.Public", "Mirrors.Scope", "Mirrors.Shards", "Overviews.Now",
}

// aboutTheCaller tell callers of their own rights, and so refuse nobody.
var aboutTheCaller = []string{"Overviews.Namespaces", "Overviews.Permits"}

// ofDrafts learn what they are about from a manifest's text, and have a test of their own.
var ofDrafts = []string{"Drafts.Check", "Drafts.Save"}

// aim fills a request so that it is about an object.
func aim(request reflect.Value, at app.Ref) {
	for i := range request.NumField() {
		field, name := request.Field(i), request.Type().Field(i).Name
		value, isSet := map[string]string{"Namespace": at.Namespace, "Name": at.Name, "Kind": string(events.KindWorkflow)}[name]
		switch {
		case !field.CanSet():
		case field.Type() == reflect.TypeFor[app.Ref]():
			field.Set(reflect.ValueOf(at))
		case field.Kind() == reflect.Struct:
			aim(field, at)
		case isSet:
			field.SetString(value)
		}
	}
}

func TestEveryUseCaseRefusesACallerWithoutTheRight(t *testing.T) {
	w := apptest.New(t, apptest.Options{})
	theirs := finished(t, w, app.Ref{Namespace: "theirs", Name: "job"})
	before, walked := w.Store.All(), 0
	strangers := map[*app.Caller][]app.Code{
		{}:                                   {app.CodeUnauthenticated, app.CodeNotFound},
		apptest.As(access.RoleAdmin, "ours"): {app.CodeForbidden, app.CodeNotFound},
	}
	for group, useCases := range reflect.ValueOf(*w.App).Fields() {
		for method, call := range useCases.Methods() {
			name, signature := group.Name+"."+method.Name, call.Type()
			if slices.ContainsFunc(withoutCaller, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
				slices.Contains(aboutTheCaller, name) || slices.Contains(ofDrafts, name) {
				continue
			}
			require.Equal(t, 3, signature.NumIn(), "%s takes a context, a caller and a request", name)
			request := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Request", Type: signature.In(2)}})).Elem()
			aim(request, theirs)
			walked++
			for caller, codes := range strangers {
				results := call.Call([]reflect.Value{reflect.ValueOf(t.Context()), reflect.ValueOf(caller), request.Field(0)})
				err, _ := results[len(results)-1].Interface().(error)
				refusal, refused := errors.AsType[*app.Error](err)
				require.True(t, refused, "%s gives %v", name, err)
				assert.Contains(t, codes, refusal.Code, name)
				if refusal.Code == app.CodeNotFound {
					assert.Contains(t, refusal.Message, "not in a namespace that the caller may see", name)
				}
				for _, result := range results[:len(results)-1] {
					assert.Zero(t, result.Interface(), name)
				}
			}
		}
	}
	assert.Greater(t, walked, 50)
	assert.Equal(t, before, w.Store.All())
}

func TestADraftNeitherShowsNorChangesAnothersObject(t *testing.T) {
	w, stranger := apptest.New(t, apptest.Options{}), apptest.As(access.RoleAdmin, "ours")
	draft := app.Draft{Kind: events.KindTemplate, Ref: app.Ref{Namespace: "theirs", Name: "build"},
		Text: `{kind: WorkflowTemplate, metadata: {name: build}, spec: {templates: [{name: main, suspend: {}}]}}`}
	_, err := w.Drafts.Save(t.Context(), apptest.Admin(), draft, app.Key{})
	require.NoError(t, err)
	before := w.Store.All()
	for _, draft.Base = range []string{"", "any"} {
		checked, err := w.Drafts.Check(t.Context(), stranger, draft)
		require.NoError(t, err)
		require.Len(t, checked.Remarks, 1)
		assert.Contains(t, checked.Remarks[0].Message, "may not")
		assert.Equal(t, app.Checked{Remarks: checked.Remarks}, checked)
		_, err = w.Drafts.Save(t.Context(), stranger, draft, app.Key{})
		assert.True(t, app.HasCode(err, app.CodeForbidden), err)
	}
	assert.Equal(t, before, w.Store.All())
}

func TestAPodNeedsItsOwnToken(t *testing.T) {
	w := apptest.New(t, apptest.Options{})
	proof := app.PodProof{WorkflowUID: waiting(w, job).UID, Pod: "job", Token: apptest.AdminToken}
	assert.ErrorIs(t, w.Pods.Report(t.Context(), proof, nil), app.ErrUnauthenticated)
	assert.ErrorIs(t, w.Pods.Announce(t.Context(), proof, nil), app.ErrUnauthenticated)
	_, err := w.Pods.Work(t.Context(), app.WorkerProof{OwnerUID: proof.WorkflowUID, Pod: "job", Token: apptest.AdminToken}, nil)
	assert.ErrorIs(t, err, app.ErrUnauthenticated)
}

func TestAnothersUIDLooksLikeNobodys(t *testing.T) {
	w, viewer := apptest.New(t, apptest.Options{}), apptest.As(access.RoleViewer, "ours")
	ours, theirs := finished(t, w, job), finished(t, w, app.Ref{Namespace: "theirs", Name: "job"})
	get := func(caller *app.Caller, uid string) error {
		_, err := w.Archive.Get(t.Context(), caller, app.GetRequest{Ref: app.Ref{UID: uid}})
		return err
	}
	nobodys := uuid.NewString()
	require.NoError(t, get(viewer, ours.UID))
	assert.True(t, app.HasCode(get(viewer, theirs.UID), app.CodeNotFound))
	assert.Equal(t, get(viewer, nobodys), get(viewer, theirs.UID))
	assert.ErrorContains(t, get(apptest.Admin(), nobodys), nobodys)
	assert.True(t, app.HasCode(w.Archive.Delete(t.Context(), viewer, app.Ref{UID: ours.UID}), app.CodeForbidden))
}

func TestADiffNeedsTheRightToBothWorkflows(t *testing.T) {
	w, theirs := apptest.New(t, apptest.Options{}), app.Ref{Namespace: "theirs", Name: "job"}
	for _, request := range []app.DiffRequest{{Own: job, Other: theirs}, {Own: theirs, Other: job}} {
		_, err := w.Histories.Diff(t.Context(), apptest.As(access.RoleViewer, "ours"), request)
		assert.ErrorContains(t, err, `may not get workflows in namespace "theirs"`)
	}
}

// onlyWorkflows is a cluster whose users may do all to the workflows of two namespaces, and nothing else.
type onlyWorkflows struct{ access.Cluster }

func (onlyWorkflows) ReviewAccess(_ context.Context, _ access.User, action access.Action) (bool, error) {
	return (action.Namespace == "home" || action.Namespace == "shared") && action.Resource == "workflows", nil
}

func robot() *app.Caller {
	return &app.Caller{Identity: access.Identity{Name: "robot", Users: []access.User{access.ServiceAccount("home", "robot")}}}
}

func TestTheAuditReadsOnlyTheKindsThatTheCallerMayList(t *testing.T) {
	w := apptest.New(t, apptest.Options{Cluster: onlyWorkflows{}})
	for _, query := range []projections.AuditQuery{
		{}, {Namespace: "other"}, {Namespace: "home", Kinds: []events.Kind{events.KindWorkflow, events.KindCron}},
	} {
		_, err := w.Audit.Page(t.Context(), robot(), query)
		assert.True(t, app.HasCode(err, app.CodeForbidden), query)
	}
	require.Empty(t, w.Store.Audits)
	page, err := w.Audit.Page(t.Context(), robot(), projections.AuditQuery{Namespace: "home"})
	require.NoError(t, err)
	assert.Equal(t, []events.Kind{events.KindCron, events.KindTemplate, events.KindBinding, events.KindNotifier}, page.Withheld)
	allowed := []events.Kind{events.KindWorkflow, events.KindLock, events.KindCacheEntry, events.KindRefusal, events.KindPurge}
	assert.Equal(t, []projections.AuditQuery{{Namespace: "home", Kinds: allowed, Limit: 1000}}, w.Store.Audits)
}

func TestNamespacesOfEachKindOfCaller(t *testing.T) {
	w := apptest.New(t, apptest.Options{Cluster: onlyWorkflows{}})
	waiting(w, app.Ref{Namespace: "other", Name: "job"})
	waiting(w, app.Ref{Namespace: "shared", Name: "job"})
	for caller, want := range map[*app.Caller]app.Namespaces{
		apptest.Admin():                       {Names: []string{"other", "shared"}, All: true},
		apptest.As(access.RoleViewer, "ours"): {Names: []string{"ours"}},
		robot():                               {Names: []string{"home", "shared"}},
	} {
		seen, err := w.Overviews.Namespaces(t.Context(), caller)
		require.NoError(t, err)
		assert.Equal(t, want, seen)
	}
}
