package spec_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func TestReuseIsTakenOnlyWhereItIsHeeded(t *testing.T) {
	const asks, runs = "annotations: {wakeline.io/reuse: workflow}", "container: {image: a}, "
	with := func(annotation string) string {
		return runs + "metadata: {annotations: {wakeline.io/" + annotation + "}}"
	}
	for _, c := range []struct{ metadata, spec, template, refusal, warning string }{
		{spec: "podMetadata: {" + asks + "}", template: runs},
		{template: with("reuse: namespace, wakeline.io/reuse-max: '1000', wakeline.io/reuse-idle: 10m")},
		{template: with("reuse: '{{workflow.name}}', wakeline.io/reuse-max: '{{workflow.name}}'")},
		{spec: "podMetadata: {" + asks + "}", template: "daemon: true, " + with("reuse: never")},

		{template: with("reuse: 'true'"), refusal: `spec.templates[0].metadata.annotations[wakeline.io/reuse]: "true" is not one of workflow, namespace, never`},
		{template: with("reuse-max: '0'"), refusal: `"0" is not a whole number from 1 to 1000`},
		{template: with("reuse-max: '1001'"), refusal: `"1001" is not a whole number`},
		{template: with("reuse-idle: 1d"), refusal: `"1d" is not a duration from 1s to 24h`},
		{template: with("reuse-min: '1'"), refusal: "[wakeline.io/reuse-min]: is not one of wakeline.io/reuse,"},
		{spec: "podMetadata: {annotations: {wakeline.io/reuse: ''}}", template: runs, refusal: "spec.podMetadata.annotations[wakeline.io/reuse]"},
		{spec: "podMetadata: {labels: {wakeline.io/reuse: workflow}}", template: runs, refusal: "make it an annotation"},
		{metadata: asks, template: runs, refusal: "does nothing here; it belongs in spec.podMetadata.annotations"},
		{template: runs + asks, refusal: "spec.templates[0].annotations[wakeline.io/reuse]: does nothing here"},

		{spec: "podMetadata: {" + asks + "}", template: runs + "daemon: true", warning: "a pod of its own, since it is a daemon"},
		{template: "sidecars: [{name: s, image: a}], " + with("reuse: workflow"), warning: "since it has sidecars"},
		{template: "suspend: {}, metadata: {" + asks + "}", warning: "does nothing: a suspend template runs no pod"},
	} {
		text := fmt.Sprintf("{metadata: {name: a, %s}, spec: {entrypoint: a, templates: [{name: a, %s}], %s}}", c.metadata, c.template, c.spec)
		documents, err := spec.ReadDocuments([]byte(text))
		require.NoError(t, err)
		manifest, _ := spec.ReadManifest(events.KindWorkflow, documents[0])
		switch faults := manifest.Lint(nil); {
		case c.refusal != "":
			assert.ErrorContains(t, faults.Err(), c.refusal, text)
		case c.warning != "":
			assert.Empty(t, faults.Refusals(), text)
			assert.Contains(t, fmt.Sprint(faults.Warnings()), c.warning, text)
		default:
			assert.Empty(t, faults, text)
		}
	}
}
