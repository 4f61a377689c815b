package bridge

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/events"
)

func TestWhatCountsAsAnEdit(t *testing.T) {
	const plain = "spec: {templates: [{name: a, suspend: {}}]}"
	for name, c := range map[string]struct {
		kind          events.Kind
		before, after string
		edited        bool
	}{
		"the empty fields that Argo's CLI adds": {events.KindWorkflow, plain, "spec: {arguments: {}, templates: [{name: a, inputs: {}, outputs: {}, metadata: {}, suspend: {}}]}", false},
		"a number that becomes text":            {events.KindWorkflow, "spec: {arguments: {parameters: [{name: n, value: 1}]}}", "spec: {arguments: {parameters: [{name: n, value: '1'}]}}", false},
		"a command":                             {events.KindWorkflow, "spec: {}", "spec: {suspend: true, shutdown: Stop}", false},
		"a workflow's label":                    {events.KindWorkflow, plain, "metadata: {labels: {a: b}}\n" + plain, false},
		"a template's label":                    {events.KindTemplate, plain, "metadata: {labels: {a: b}}\n" + plain, true},
		"a template's suspend":                  {events.KindTemplate, "spec: {}", "spec: {suspend: true}", true},
		"a cron's suspend":                      {events.KindCron, "spec: {}", "spec: {suspend: true}", false},
		"the bridge's own annotations":          {events.KindBinding, "spec: {}", "metadata: {annotations: {wakeline.io/uid: a, wakeline.io/error: b}}\nspec: {}", false},
		"a field that is not known":             {events.KindCron, "spec: {}", "spec: {shedules: []}", true},
	} {
		var before, after object
		require.NoError(t, yaml.Unmarshal([]byte(c.before), &before))
		require.NoError(t, yaml.Unmarshal([]byte(c.after), &after))
		assert.Equal(t, c.edited, read(c.kind, &before).says.Content != read(c.kind, &after).says.Content, name)
	}
}
