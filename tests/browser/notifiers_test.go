//go:build browser

package browser

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
)

func TestAFailingNotifierNeedsAttentionUntilATestArrives(t *testing.T) {
	var isUp atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !isUp.Load() {
			http.Error(w, "<b>down</b>", http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(hook.Close)
	server := startDev(t, "--notify-allow", "127.0.0.1/32")
	server.Apply(`{kind: Notifier, metadata: {name: on-call}, spec: {occasions: [approval], slack: {url: "` + hook.URL + `/token"}}}`)
	server.Apply(`{kind: Workflow, metadata: {name: waiting}, spec: ` + waitsForEver + `}`)
	b := openTab(t, server.Server)
	b.signIn("test", "/")
	b.click("#attention a", "on-call")
	b.sees("#phase", "Failing")
	b.sees("#attempts", "503")

	isUp.Store(true)
	b.click("button", "Send a test")
	b.sees("#phase", "Working")
	b.sees("#attempts tr:has(.succeeded)", "waiting")

	b.do(chromedp.EmulateViewport(360, 740))
	for _, path := range []string{"/notifiers", "/notifiers/default/on-call"} {
		b.open(path)
		assert.Equal(t, 360, evaluate[int](b, "document.documentElement.scrollWidth"), path)
	}
}
