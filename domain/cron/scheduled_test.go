package cron_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
)

func TestTheScheduledTimeIsInUTCWhateverTheCronsZone(t *testing.T) {
	var manifest spec.CronWorkflow
	manifest.Spec.Timezone = "CET"
	scheduled := time.Date(2030, 3, 1, 0, 30, 0, 0, time.FixedZone("CET", 3600))
	annotations := cron.WorkflowOf(&manifest, scheduled).Metadata.Annotations
	assert.Equal(t, "2030-02-28T23:30:00Z", annotations[spec.AnnotationScheduledTime])
}

func TestACronsWhenSeesTimesInUTC(t *testing.T) {
	const settings = hourly + `timezone: Asia/Tokyo,
		when: "'{{=cronworkflow.lastScheduledTime ?? now()}}' < '2030-01-01 02:00' && '{{=now().Location().String()}}' == UTC"`
	ticks := start(t, "2030-01-01 00:30:00", "", settings).runUntil("2030-01-01 03:30:00")
	assert.Equal(t, []string{"Fired 01:00", "Fired 02:00", "Skipped 03:00"}, ticks)
}
