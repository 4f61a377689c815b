//go:build browser

package browser

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func startDev(t *testing.T, flags ...string) *harness.Server {
	return startDevAt(t, harness.FreePort(t), flags...)
}

func startDevAt(t *testing.T, port int, flags ...string) *harness.Server {
	return startDevIn(t, dataFolder(t), port, flags...)
}

func dataFolder(t *testing.T) string {
	folder := harness.DataDir(t)
	require.NoError(t, os.Chmod(filepath.Dir(folder), 0o755)) // Under root, PostgreSQL runs as another user.
	return folder
}

func startDevIn(t *testing.T, folder string, port int, flags ...string) *harness.Server {
	return harness.Start(t, port, "default", append([]string{"dev", "--data-dir", folder, "--listen", fmt.Sprint("127.0.0.1:", port)}, flags...)...)
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// tab is a browser's one tab. Anything that the site's pages write to the console fails the test: that is where
// exceptions, failed requests and violations of the content security policy go.
type tab struct {
	t    *testing.T
	ctx  context.Context
	site string
	// expected are parts of the console's messages that the test brings about.
	expected []string
}

func openTab(t *testing.T, site string, flags ...chromedp.ExecAllocatorOption) *tab {
	program, err := exec.LookPath("chromium")
	require.NoError(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1360, 900), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(harness.Patience))
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), append(options, flags...)...)
	ctx, closeTab := chromedp.NewContext(browser)
	b := &tab{t: t, ctx: ctx, site: site}
	var listening sync.WaitGroup
	var said []string
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && message.Type != chromedp.ConsoleDebug && message.Type != chromedp.ConsoleInfo && (message.URL == "" || strings.HasPrefix(message.URL, site)) {
				said = append(said, message.String()+" at "+message.URL)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		listening.Wait()
		assert.Empty(t, slices.DeleteFunc(said, func(message string) bool {
			return slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(message, part) })
		}), "the console")
	})
	return b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, actions...))
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.site + path))
}

func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	require.NoError(b.t, err, expression)
	return value
}

// until waits for an expression to hold in a page whose scripts have run. One that is being left gives errors meanwhile.
func (b *tab) until(format string, values ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(format, values...)
	for giveUpAt := time.Now().Add(harness.Patience / 4); ; time.Sleep(50 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+`)`)); holds {
			return
		} else if time.Now().After(giveUpAt) {
			require.FailNow(b.t, "gave up waiting", "for %s\non %s", expression, evaluate[string](b, `location.href + "\n" + document.body.innerText`))
		}
	}
}

// sees waits until an element that matches has the text.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

func (b *tab) seesNo(selector string) {
	b.t.Helper()
	b.until(`!document.querySelector(%q)`, selector)
}

// reach waits until the first element that matches and has the text can be hit, and then runs a script on it and its point.
func (b *tab) reach(selector, text string, share float64, then string) {
	b.t.Helper()
	b.until(`(() => {
		const element = [...document.querySelectorAll(%q)].find((e) => e.checkVisibility() && e.textContent.includes(%q));
		element.scrollIntoView({block: "nearest", inline: "nearest"});
		const box = element.getBoundingClientRect();
		const point = [box.x + box.width * %f, box.y + box.height / 2];
		if (element.disabled || !element.contains(document.elementFromPoint(...point))) return false;
		%s;
		return true;
	})()`, selector, text, share, then)
}

func (b *tab) place(selector, text string, share float64) (x, y float64) {
	b.t.Helper()
	b.reach(selector, text, share, "window.point = point")
	point := evaluate[[2]float64](b, "window.point")
	return point[0], point[1]
}

// click aims and clicks in one turn of the page: a live refresh could move the target from under a mouse.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.reach(selector, text, 0.5, `document.activeElement.blur(); element.focus();
		document.elementFromPoint(...point).dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true}))`)
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// fill types over what a field has.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.until(`(() => { const field = document.querySelector(%q); field.focus(); field.select?.(); return document.activeElement === field; })()`, selector)
	b.press(text)
}

func (b *tab) signIn(token, path string) {
	b.t.Helper()
	b.open(path)
	b.fill("[name=token]", token+"\r")
	b.until(`document.querySelector("#account") && location.href === %q`, b.site+path)
}

// confirm opens an action's dialog by the keyboard, and sends its form.
func (b *tab) confirm(button string) {
	b.t.Helper()
	b.enter(button, "")
	b.enter("dialog[open] [type=submit]", "")
}

// enter presses Enter on the first element that matches and has the text.
func (b *tab) enter(selector, text string) {
	b.t.Helper()
	b.reach(selector, text, 0.5, "element.focus(); if (document.activeElement !== element) return false")
	b.press("\r")
}

// lists waits until the elements that match have these texts, with commas between them.
func (b *tab) lists(selector, texts string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(%q)].map((e) => e.textContent.trim()).join() === %q`, selector, texts)
}

const phoneWidth = 390

func (b *tab) becomePhone() { b.do(chromedp.EmulateViewport(phoneWidth, 800)) }

func (b *tab) fitsThePhone() {
	b.t.Helper()
	assert.Equal(b.t, phoneWidth, evaluate[int](b, "document.documentElement.scrollWidth"), evaluate[string](b, "location.href"))
}

// The tokens of people. Each is the name with tokenSuffix.
const tokenSuffix = "s-own-token-0123456789abcdef-0123456789"

// withPeople takes the fields of each beside the name and the token.
func withPeople(t *testing.T, people map[string]string) []string {
	var tokens []string
	for name, fields := range people {
		tokens = append(tokens, fmt.Sprintf("{name: %s, token: %s, %s}", name, name+tokenSuffix, fields))
	}
	return []string{"--access-file", writeFile(t, "tokens: ["+strings.Join(tokens, ", ")+"]")}
}

// becomes signs out, and in again as somebody else.
func (b *tab) becomes(name, path string) {
	b.t.Helper()
	b.click("#account summary", "")
	b.click("#sign-out", "")
	b.sees("h1", "Sign in")
	b.signIn(name+tokenSuffix, path)
}

// put sends a request that must succeed.
func put(t *testing.T, server *harness.Server, route, body string) {
	t.Helper()
	response, answer := server.Send(http.MethodPut, route, "application/json", body)
	require.Equal(t, http.StatusOK, response.Status, answer)
}
