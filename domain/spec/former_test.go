package spec_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func readCron(t *testing.T, cronSpec string) (stored string, _ spec.Faults) {
	documents, err := spec.ReadDocuments([]byte("{metadata: {name: c}, spec: " + cronSpec + "}"))
	require.NoError(t, err)
	manifest, _ := spec.ReadManifest(events.KindCron, documents[0])
	encoded, err := json.Marshal(manifest.Value)
	require.NoError(t, err)
	return string(encoded), manifest.Validate(nil)
}

func TestFormerFieldsAreStoredInTodaysSpelling(t *testing.T) {
	const item = "is an earlier Argo's spelling, and is read as an item of "
	const priority = "does nothing: Kubernetes takes a pod's priority from its class, and Argo has dropped the field since 3.7"
	former, faults := readCron(t, `{schedule: "0 0 * * 1,3", workflowSpec: {entrypoint: a, podPriority: 5, ttlSecondsAfterFinished: 0,
		ttlStrategy: {secondsAfterFailure: 9}, synchronization: {mutex: {name: old}, mutexes: [{name: new}], semaphore: null},
		templates: [{name: a, priority: 1, suspend: {}, synchronization: {semaphore: {configMapKeyRef: {name: c, key: k}}}}]}}`)
	today, none := readCron(t, `{schedules: ["0 0 * * 1,3"], workflowSpec: {entrypoint: a,
		ttlStrategy: {secondsAfterFailure: 9, secondsAfterCompletion: 0}, synchronization: {mutexes: [{name: new}, {name: old}]},
		templates: [{name: a, suspend: {}, synchronization: {semaphores: [{configMapKeyRef: {name: c, key: k}}]}}]}}`)
	assert.Equal(t, today, former)
	assert.Empty(t, none)
	assert.ElementsMatch(t, spec.Faults{
		{Warning: true, Path: "spec.schedule", Message: item + "schedules"},
		{Warning: true, Path: "spec.workflowSpec.synchronization.mutex", Message: item + "mutexes"},
		{Warning: true, Path: "spec.workflowSpec.templates[0].synchronization.semaphore", Message: item + "semaphores"},
		{Warning: true, Path: "spec.workflowSpec.podPriority", Message: priority},
		{Warning: true, Path: "spec.workflowSpec.templates[0].priority", Message: priority},
		{
			Warning: true, Path: "spec.workflowSpec.ttlSecondsAfterFinished",
			Message: "is an earlier Argo's spelling, and is read as ttlStrategy.secondsAfterCompletion",
		},
	}, faults)
}

func TestAFormerScheduleIsChecked(t *testing.T) {
	for fields, refusal := range map[string]string{
		`schedule: "@daily", schedules: ["@daily"]`: "spec.schedule: cannot be given together with schedules",
		`schedule: ["@daily"]`:                      "spec.schedule: is a list, not text",
		`schedule: "61 * * * *"`:                    "spec.schedules[0]: end of range (61) above maximum (59)",
		`schedule: ""`:                              "spec.schedules: needs at least one schedule",
		// Argo 3's Go client sends the first.
		`schedule: "", schedules: ["@daily"]`:   "",
		`schedule: null, schedules: ["@daily"]`: "",
	} {
		_, faults := readCron(t, "{"+fields+", workflowSpec: {entrypoint: a, templates: [{name: a, suspend: {}}]}}")
		if refusal == "" {
			assert.NoError(t, faults.Err(), fields)
		} else {
			assert.ErrorContains(t, faults.Err(), refusal, fields)
		}
	}
}
