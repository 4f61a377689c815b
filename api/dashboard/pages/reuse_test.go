package pages

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/api/dashboard/pages/runtest"
)

func TestATimelineSaysWhereReuseWouldSaveMost(t *testing.T) {
	timelineOf := func(workflowSpec string) string {
		r := submit(t, workflowSpec).Finish()
		return render(t, Workflow(frameAt("tab=timeline"), Run{State: r.State, History: r.History}, nil))
	}
	assert.Contains(t, timelineOf(runtest.Loop(5)), "The 7 steps of <b>work</b> spent 7s of their 14s on getting a pod")
	for _, fields := range []string{"metadata: {annotations: {wakeline.io/reuse: never}}", "initContainers: [{name: first, image: tool}]"} {
		assert.NotContains(t, timelineOf(strings.Replace(runtest.Loop(5), "{name: work, ", "{name: work, "+fields+", ", 1)), "on getting a pod")
	}
}
