package app_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

func createNotifier(t *testing.T, w *apptest.World, caller *app.Caller, namespace, settings string) error {
	manifest := "{metadata: {generateName: a-}, spec: {occasions: [failed], webhook: {url: 'https://hooks.example'}, " + settings + "}}"
	_, err := w.Manifests.Create(t.Context(), caller, w.Request(events.KindNotifier, app.Ref{Namespace: namespace}, manifest))
	return err
}

func TestOnlyTheOperatorHasANotifierForAllNamespaces(t *testing.T) {
	const forAll = "allNamespaces: true"
	w := apptest.New(t, apptest.Options{Policy: controller.Policy{Namespace: "wakeline"}})
	assert.NoError(t, createNotifier(t, w, apptest.Admin(), "wakeline", forAll))
	assert.ErrorContains(t, createNotifier(t, w, apptest.As(access.RoleAdmin, "wakeline"), "wakeline", forAll), "across all namespaces")
	assert.ErrorContains(t, createNotifier(t, w, apptest.Admin(), "ours", forAll), "own namespace", "the bridge has every right")
	assert.ErrorContains(t, createNotifier(t, w, apptest.As(access.RoleSubmitter, "ours"), "ours", ""), "may not create notifiers")

	w = apptest.New(t, apptest.Options{Policy: controller.Policy{Bridged: true}})
	assert.ErrorContains(t, createNotifier(t, w, apptest.Admin(), "ours", forAll), "--own-namespace")
}

// noLogs is a cluster whose users may do all but read logs.
type noLogs struct{ access.Cluster }

func (noLogs) ReviewAccess(_ context.Context, _ access.User, action access.Action) (bool, error) {
	return action.Resource != "pods/log", nil
}

func TestANotifierPassesOnOnlyWhatItsAuthorMayRead(t *testing.T) {
	w := apptest.New(t, apptest.Options{Cluster: noLogs{}})
	assert.NoError(t, createNotifier(t, w, robot(), "home", ""))
	assert.ErrorContains(t, createNotifier(t, w, robot(), "home", "logTail: 10"), "may not get pods/log")
}

func TestANamespaceHasOnlySoManyNotifiers(t *testing.T) {
	w := apptest.New(t, apptest.Options{})
	for range controller.MostNotifiers {
		assert.NoError(t, createNotifier(t, w, apptest.Admin(), "ours", ""))
	}
	assert.ErrorContains(t, createNotifier(t, w, apptest.Admin(), "ours", ""), "has 200 notifiers")
	assert.NoError(t, createNotifier(t, w, apptest.Admin(), "theirs", ""))
}
