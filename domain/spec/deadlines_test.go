package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func TestADeadlineIsTakenOnlyWhereItWarns(t *testing.T) {
	const (
		within, by = "annotations: {wakeline.io/finish-within: 2h}", "annotations: {wakeline.io/finish-by: '06:00'}"
		runs       = "entrypoint: a, templates: [{name: a, container: {image: a}}]"
		ticks      = "schedules: ['@daily'], workflowSpec: {" + runs + "}"
		binds      = "event: {selector: 'true'}"
		misplaced  = "]: does nothing here; it belongs in metadata.annotations of a "
	)
	withTemplate := func(field string) string {
		return "entrypoint: a, templates: [{name: a, container: {image: a}, " + field + "}]"
	}
	for _, c := range []struct {
		kind                 events.Kind
		metadata, spec, want string
	}{
		{events.KindWorkflow, within, runs, ""},
		{events.KindTemplate, within, runs, ""},
		{events.KindClusterTemplate, within, runs, ""},
		{events.KindCron, within, ticks, ""},
		{events.KindCron, by, ticks, ""},
		{events.KindCron, "", ticks + ", workflowMetadata: {" + within + "}", ""},
		{events.KindWorkflow, "", runs + ", workflowMetadata: {" + within + "}", ""},

		{events.KindWorkflow, by, runs, "metadata.annotations[wakeline.io/finish-by" + misplaced + "CronWorkflow"},
		{events.KindTemplate, by, runs, "finish-by" + misplaced + "CronWorkflow"},
		{events.KindCron, "", ticks + ", workflowMetadata: {" + by + "}", "spec.workflowMetadata.annotations[wakeline.io/finish-by"},
		{events.KindBinding, within, binds, "finish-within" + misplaced + "Workflow"},
		{events.KindWorkflow, "", runs + ", podMetadata: {" + within + "}", "spec.podMetadata.annotations[wakeline.io/finish-within"},
		{events.KindWorkflow, "", withTemplate(within), "spec.templates[0].annotations[wakeline.io/finish-within" + misplaced},
		{events.KindWorkflow, "", withTemplate("metadata: {" + within + "}"), "spec.templates[0].metadata.annotations["},
		{events.KindWorkflow, "labels: {wakeline.io/finish-within: 2h}", runs, "make it an annotation"},
		{events.KindWorkflow, "annotations: {wakeline.io/finish-in: 2h}", runs, "is not one of wakeline.io/finish-within"},

		{events.KindWorkflow, "annotations: {wakeline.io/finish-within: 1d}", runs, `"1d" is not a duration`},
		{events.KindWorkflow, "annotations: {wakeline.io/finish-within: 0s}", runs, `"0s" is not a duration of a second or more`},
		{events.KindWorkflow, "annotations: {wakeline.io/finish-within: ''}", runs, `"" is not a duration`},
		{events.KindCron, "annotations: {wakeline.io/finish-by: '24:00'}", ticks, `"24:00" is not a time of day`},
		{events.KindCron, "annotations: {wakeline.io/finish-by: '06:00 CET'}", ticks, "its zone is spec.timezone"},
	} {
		text := "{metadata: {name: a, " + c.metadata + "}, spec: {" + c.spec + "}}"
		documents, err := spec.ReadDocuments([]byte(text))
		require.NoError(t, err)
		manifest, _ := spec.ReadManifest(c.kind, documents[0])
		if c.want == "" {
			assert.Empty(t, manifest.Lint(nil), text)
		} else {
			assert.ErrorContains(t, manifest.Lint(nil).Err(), c.want, text)
		}
	}
}
