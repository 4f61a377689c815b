//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/tests/harness"
)

func TestThePrintedLinkSignsInBehindAProxyWithAPrefix(t *testing.T) {
	server := startDev(t, "--base-path", "/tools/wakeline")
	server.Apply(release)
	target, _ := url.Parse(server.Server)
	proxy := httptest.NewServer(http.StripPrefix("/tools/wakeline", httputil.NewSingleHostReverseProxy(target)))
	t.Cleanup(proxy.Close)
	b := openTab(t, proxy.URL+"/tools/wakeline")
	link := regexp.MustCompile(`/signin/link\?code=\w+`)
	harness.Eventually(t, "the link is printed", func() bool { return link.MatchString(server.Log()) })
	b.open(link.FindString(server.Log()))
	b.click(".top nav a", "Templates")
	b.click("a.row", "release")
	submitAndApprove(b)
	for _, path := range []string{"", "/", "/workflows", "/audit"} {
		if path != "" {
			b.open(path)
		}
		assert.Empty(t, evaluate[[]string](b, `[...document.querySelectorAll("[href], [action], [src]")]
			.map((e) => e.getAttribute("href") ?? e.getAttribute("action") ?? e.getAttribute("src")).filter((to) => !/^(#|\/tools\/wakeline\/)/.test(to))`))
	}
	b.click("#account summary", "")
	b.click("#sign-out", "")
	b.sees("h1", "Sign in")
	b.open("/workflows")
	b.sees("h1", "Sign in")
}

func TestAViewerSeesOneNamespaceAndNoButtons(t *testing.T) {
	const token = "the-viewers-own-token-0123456789abcdef"
	server := startDev(t, "--access-file", writeFile(t, "tokens: [{name: guest, token: "+token+", role: viewer, namespaces: [default]}]"))
	server.Apply(release)
	server.Apply(`{kind: Workflow, metadata: {name: ours}, spec: ` + waitsForEver + `}`)
	server.As("test", "other").Apply(`{kind: Workflow, metadata: {name: theirs}, spec: ` + waitsForEver + `}`)
	b := openTab(t, server.Server)
	b.open("/workflows")
	b.fill("[name=token]", "wrong\r")
	b.sees(".notice", "not accepted")
	b.signIn(token, "/workflows")
	assert.Equal(t, []string{"default", "ours"}, evaluate[[]string](b, `[...document.querySelectorAll("#scope a, a.row")].map((e) => e.textContent)`))
	b.click("a.row", "ours")
	b.sees(".notice", "is waiting to be resumed")
	b.seesNo("main form")
	b.open("/workflow-templates/default/release")
	b.sees("main", "You may not submit")
	for _, path := range []string{"/workflow-templates/default/release", "/workflows", "/workflow-templates", "/workflows/default/ours"} {
		b.open(path)
		b.seesNo("#new, #edit, #delete, [data-select], #bulk")
	}
	b.open("/workflow-templates/default/release/edit")
	b.sees("#remarks", "guest may not update workflowtemplates")

	b.expected = []string{"status of 403"}
	for _, path := range []string{"/workflows/other/theirs", "/workflows?namespace=other", "/?namespace=other", "/audit?namespace=other"} {
		b.open(path)
		b.sees("#problem", `in namespace "other"`)
	}

	b.open("/workflows")
	b.until(`fetch("/signout", {method: "POST"})`)
	b.sees("h1", "Sign in")
}

func TestSignInByOIDC(t *testing.T) {
	port := harness.FreePort(t)
	site := fmt.Sprint("http://127.0.0.1:", port)
	issuer := harness.StartProvider(t, "../local/testdata/oidc-provider.mjs", false, site+"/oauth2/callback")
	startDevAt(t, port, "--access-file", writeFile(t, fmt.Sprintf(
		"oidc: {issuer: %q, clientID: wakeline, clientSecret: the-clients-own-secret, groups: [{group: builder, role: submitter, namespaces: [ours]}]}", issuer)))
	b := openTab(t, site)
	b.open("/cron-workflows")
	// Another tab begins a sign-in of its own meanwhile.
	b.click("#oidc", "")
	b.until(`document.querySelector("[name=login]")`)
	atProvider := evaluate[string](b, "location.href")
	b.open("/locks")
	b.click("#oidc", "")
	b.until(`document.querySelector("[name=login]")`)
	b.do(chromedp.Navigate(atProvider))
	b.fill("[name=login]", "builder")
	b.fill("[name=password]", "any\r")
	b.click("button", "Continue")
	b.sees("h1", "Crons")
	b.sees("#scope summary", "ours")
	b.do(chromedp.Reload())
	b.click("#account summary", "")
	b.sees("#account b", "builder")
}
