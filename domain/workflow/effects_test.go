package workflow

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

func TestEveryStoredKindOfEffectHasOneRule(t *testing.T) {
	stored := []EffectKind{
		"ApplyPDB", "CheckPods", "CollectArtifacts", "CreateObject", "CreatePod", "DeleteObject", "DeletePDB", "DeletePod",
		"LabelPod",
		"ReadCache", "ReadConfigMap", "ReadPlugins", "ReadRepository", "ReadTemplate", "RemoveObjects", "SaveLog", "StopPod",
	}
	assert.Subset(t, slices.Collect(maps.Keys(rulesByKind)), stored)
	assert.Len(t, rulesByKind, len(effectRules), "two rules have one kind")
}

func TestAnUnknownEffectIsNeverOwedAndCannotBePrepared(t *testing.T) {
	state, unknown := New(events.Stream{}), Effect{Kind: "SendMail"}
	assert.False(t, state.Owes(unknown, time.Time{}))
	action, err := state.Prepare(unknown, pod.Settings{}, time.Time{})
	assert.Nil(t, action)
	assert.EqualError(t, err, `there is no effect of the kind "SendMail"`)
}
