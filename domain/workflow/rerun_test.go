package workflow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARetryOfAHookInsideAHookRunsTheOuterOne(t *testing.T) {
	d := newDriver(t, `{entrypoint: work, onExit: last, templates: [
  {name: last, steps: [[{name: a, template: work, onExit: work}]]}, {name: work, container: {image: a, command: [a]}}]}`)
	d.execute([]string{"submit"})
	d.finishPods(hasBadInput)
	d.execute([]string{"retry", "displayName=a.onExit"})
	assert.Equal(t, []string{"a", "a.onExit"}, d.finishPods(hasBadInput))
	d.requireReplays()
}
