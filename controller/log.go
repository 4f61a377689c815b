package controller

import (
	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/events"
)

// logRecord logs the events that an operator should hear of without asking. It logs named fields
// only, never a manifest or a parameter.
func logRecord(log zerolog.Logger, stream events.Stream, record events.Record) {
	var line *zerolog.Event
	switch e := record.Event.(type) {
	case events.WorkflowSucceeded, events.WorkflowFailed, events.WorkflowErrored,
		events.WorkflowDeleted, events.TTLExpired:
		line = log.Info()
	case events.PodLost:
		line = log.Warn().Str("pod", e.Pod).Str("reason", e.Reason)
	case events.PodReplaced:
		line = log.Warn().Str("pod", e.Pod).Str("reason", e.Reason)
	case events.EffectFailed:
		line = log.Warn().Str("effect", e.Effect).Str("target", e.Target).Str("reason", e.Error)
	case events.CronTickSkipped:
		line = log.Info().Time("scheduled", e.ScheduledTime).Str("reason", e.Reason)
	case events.CronTickMissed:
		line = log.Warn().Time("scheduled", e.ScheduledTime).Str("reason", e.Reason)
	case events.CronTickFailed:
		line = log.Warn().Time("scheduled", e.ScheduledTime).Str("reason", e.Error)
	case events.CronStopped:
		line = log.Info().Str("reason", e.Reason)
	case events.ArtifactGCFailed:
		line = log.Warn().Str("pod", e.Pod).Str("reason", e.Reason)
	case events.NotificationFailed:
		line = log.Warn().Str("id", e.ID).Int("attempt", e.Number).Str("reason", e.Error)
	case events.NotificationsDropped:
		line = log.Warn().Int("count", e.Count).Str("reason", e.Reason)
	case events.StreamHalted:
		line = log.Error().Str("reason", e.Reason)
	default:
		return
	}
	line.Str("kind", string(stream.Kind)).Str("namespace", stream.Namespace).Str("name", stream.Name).
		Msg(events.Name(record.Event))
}
