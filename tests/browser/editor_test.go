//go:build browser

package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const inEditor = `document.querySelector("#editor").shadowRoot`

func (b *tab) pressWithControl(key string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(key, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
}

// write replaces the editor's text, as by pasting.
func (b *tab) write(text string) {
	b.t.Helper()
	b.until(`(%[1]s.querySelector(".cm-content").focus(), %[1]s.activeElement)`, inEditor)
	b.pressWithControl("a")
	b.until(`(() => {
		const clipboardData = new DataTransfer();
		clipboardData.setData("text/plain", %q);
		return !%s.activeElement.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
	})()`, text, inEditor)
}

func (b *tab) editorHas(text string) {
	b.t.Helper()
	b.until(`%s.querySelector(".cm-content").textContent.includes(%q)`, inEditor, text)
}

const twoSteps = `kind: WorkflowTemplate
metadata: {name: job}
spec:
  entrypoint: main
  templates:
    - name: say
      container: {image: a, command: [echo, %s]}
    - name: main
      steps:
        - - {name: first, template: say}
        - - {name: second, template: %s}
`

func TestATemplateIsWrittenCheckedSavedRestoredAndDeleted(t *testing.T) {
	server := startDev(t)
	b := openTab(t, server.Server)
	b.signIn("test", "/workflow-templates?namespace=default")
	b.enter("#new", "")
	b.sees("#remarks", "Nothing is wrong")
	b.write(fmt.Sprintf(twoSteps, "one", "sya"))
	b.sees("#remarks", "Line 11: spec.templates[1].steps[1][0]")
	b.until(`%s.querySelector(".cm-lintRange-error").textContent.includes("sya")`, inEditor)
	b.write(fmt.Sprintf(twoSteps, "one", "say") + "      ")
	b.sees("#preview .box", "second")
	b.press("parall")
	b.until(`%s.querySelector(".cm-tooltip-autocomplete [aria-selected]").textContent.startsWith("parallelism")`, inEditor)
	b.until(`(%[1]s.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "Tab", bubbles: true})), %[1]s.activeElement.textContent.includes("parallelism: "))`, inEditor)
	b.press("1")
	b.pressWithControl("s")
	b.sees("dialog[open] h2", "Create the template job in default?")
	b.enter("dialog[open] [type=submit]", "")
	b.sees("#manifest", "parallelism: 1")

	b.expected = []string{"status of 409"}
	b.enter("#edit", "")
	b.editorHas("parallelism: 1")
	b.write(fmt.Sprintf(twoSteps, "mine", "say"))
	b.enter("#review", "")
	b.sees("dialog[open] ins", "mine")
	put(t, server, server.Route(events.KindTemplate, "job"), `{"template": {"kind": "WorkflowTemplate", "metadata": {"annotations":
		{"argocd.argoproj.io/tracking-id": "pipelines:argoproj.io/WorkflowTemplate:default/job"}}, "spec": {"templates": [{"name": "theirs", "suspend": {}}]}}}`)
	b.enter("dialog[open] [type=submit]", "")
	b.sees("dialog[open] .refusal", "somebody else has saved")
	b.press(kb.Escape)
	b.enter("#review", "")
	b.sees("dialog[open] del", "theirs")
	b.click("dialog[open] [name=base]", "")
	b.enter("dialog[open] [type=submit]", "")
	b.sees("#manifest", "mine")

	b.becomePhone()
	b.enter("#versions a", "Version 2")
	b.enter("#restore", "")
	b.editorHas("theirs")
	b.fitsThePhone()
	b.confirm("#review")
	b.sees(".notice", "Kept by the Argo CD application pipelines")
	b.confirm("#delete")
	b.sees("h1 .tag", "deleted")
	b.enter("#edit", "Create again")
	b.sees("#remarks", "Nothing is wrong")
	b.confirm("#review")
	b.sees(".facts", "version 1")
}

func TestEveryKindIsCreatedFromItsExampleEditedAndDeleted(t *testing.T) {
	server := startDev(t)
	b := openTab(t, server.Server)
	b.signIn("test", "/")
	for _, kind := range spec.Kinds {
		b.open("/new?kind=" + string(kind))
		b.sees("#remarks", "Nothing is wrong")
		b.confirm("#review")
		b.enter("#edit", "")
		b.sees("#remarks", "Nothing is wrong")
		b.enter("#review", "")
		if kind != events.KindWorkflow {
			b.sees("dialog[open]", "Nothing that is shown has changed")
		}
		b.enter("dialog[open] [type=submit]", "")
		b.confirm("#delete")
		b.until(`/[dD]eleted/.test(document.querySelector("h1").textContent)`)
	}
	left, err := server.List(t.Context(), events.KindWorkflow, nil)
	require.NoError(t, err)
	assert.Len(t, left.Items, 1, "the copy has been deleted, and not the first")
}

func TestEditingANotifierKeepsTheCredentialThatItHides(t *testing.T) {
	server := startDev(t)
	const notifier = "{apiVersion: wakeline.io/v1alpha1, kind: Notifier, metadata: {name: told}, spec: {occasions: [%s], slack: {url: %q}}}"
	server.Apply(fmt.Sprintf(notifier, "failed", "https://hooks.example/the-credential"))
	b := openTab(t, server.Server)
	b.signIn("test", "/notifiers/default/told/edit?version=1")
	b.sees("#remarks", "Nothing is wrong")
	text := evaluate[string](b, `document.querySelector("#editor").dataset.text`)
	assert.NotContains(t, evaluate[string](b, "document.documentElement.outerHTML"), "the-credential")
	b.write(strings.Replace(text, "failed", "late", 1))
	b.confirm("#review")
	b.sees(".facts", "late")
	history := server.Until(events.KindNotifier, "told", harness.Has[events.NotifierUpdated](1))
	assert.Len(t, history, 2, "checking stores nothing")
}
