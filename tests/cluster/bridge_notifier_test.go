//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestANotifierIsBridgedAndKeepsItsCredentials(t *testing.T) {
	paths := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { paths <- request.URL.Path }))
	t.Cleanup(hook.Close)
	b := setUpBridge(t, "--notify-allow", "127.0.0.1/32")
	apply := func(target string) {
		manifest := labelled("{kind: Notifier, metadata: {name: on-call}, spec: {occasions: [succeeded], webhook: {"+target+"}}}", b.instance)
		b.says(strings.Replace(versioned(manifest), "argoproj.io/v1alpha1", "wakeline.io/v1alpha1", 1), "kubectl", "apply -f-")
	}
	object := func() string { return b.says("", "kubectl", "get notifier/on-call -o jsonpath={.spec}") }
	const first, second = "/the-first-of-two-long-tokens", "/the-second-of-two-long-tokens"

	b.says("", "kubectl", "create secret generic hook --from-literal url="+hook.URL+"/from-the-secret")
	b.says("", "kubectl", "label secret hook wakeline.io/notifier=true")
	apply("urlSecret: {name: hook, key: url}")
	harness.Eventually(t, "it is taken in", func() bool { _, err := b.Get(t.Context(), events.KindNotifier, "on-call"); return err == nil })
	b.apply(brief("job", ""))
	b.Until(events.KindNotifier, "on-call", harness.Has[events.NotificationSent](1))
	assert.Equal(t, "/from-the-secret", <-paths)

	for i, token := range []string{first, second} {
		apply(fmt.Sprintf("url: %q", hook.URL+token))
		b.Until(events.KindNotifier, "on-call", harness.Has[events.NotifierUpdated](i+1))
	}
	result, err := b.TestNotifier(t.Context(), "on-call")
	require.NoError(t, err)
	require.True(t, result.Delivered, result.Error)
	assert.Equal(t, second, <-paths, "an edit of nothing but a credential is followed")
	assert.Contains(t, object(), second, "the object stays as it was written")

	edited := json.RawMessage(fmt.Sprintf(`{"metadata": {"name": "on-call"}, "spec": {"occasions": ["late"], "webhook": {"url": %q}}}`, hook.URL+first))
	_, err = b.Update(t.Context(), events.KindNotifier, "on-call", edited)
	require.NoError(t, err)
	harness.Eventually(t, "the edit is mirrored", func() bool { return strings.Contains(object(), "late") })
	assert.NotContains(t, object(), first)

	b.says("", "kubectl", "delete notifier/on-call")
	b.Until(events.KindNotifier, "on-call", harness.Has[events.NotifierDeleted](1))
}
