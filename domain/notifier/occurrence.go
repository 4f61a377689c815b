package notifier

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// longestText bounds the bytes of a user's text in an occurrence.
const longestText = 4 << 10

// Occurrence is an occasion that no notifier has been asked about yet. Its ID is a UUID that follows from its event.
type Occurrence struct {
	notification.Message
	// Trouble is set on an occurrence of trouble, which counts only if that still stands at DueAt.
	Trouble *explain.Trouble `json:"trouble,omitempty"`
	DueAt   time.Time        `json:"dueAt,omitzero"`
	// Position is set by the store that it is read from.
	Position int64 `json:"-"`
}

// Source is a stream, as a commit leaves it.
type Source struct {
	Stream events.Stream
	Labels map[string]string
}

// OccurrencesOf gives the occasions among a commit's records, in order.
func OccurrencesOf(source Source, records []events.Record) (occurrences []Occurrence) {
	for _, record := range records {
		message, isOccasion := occasionOf(record.Event)
		if !isOccasion {
			continue
		}
		subject := source.subject()
		subject.Phase = message.Phase
		message.Subject, message.Time, message.Text = subject, record.Time, shortened(message.Text)
		// A failover can give a version to another event, so the version alone does not tell occasions apart.
		message.ID = idOf(subject.UID, strconv.Itoa(record.Version), string(message.Occasion), message.Reason())
		occurrences = append(occurrences, Occurrence{Message: message})
	}
	return occurrences
}

// OccurrenceOfTrouble is the same for every commit that leaves a stream in that trouble. patience is how long that may
// last before anybody is told.
func OccurrenceOfTrouble(source Source, trouble explain.Trouble, patience time.Duration) Occurrence {
	text := trouble.Reason
	if trouble.Subject != "" {
		text = trouble.Subject + ": " + text
	}
	message := notification.Message{
		ID:       idOf(source.Stream.UID, trouble.Kind, trouble.Since.UTC().Format(time.RFC3339Nano)),
		Occasion: notification.Trouble, Time: trouble.Since, Subject: source.subject(),
		Cause: events.Cause(trouble.Kind), Text: shortened(text),
	}
	return Occurrence{Message: message, Trouble: &trouble, DueAt: trouble.Since.Add(patience)}
}

// Stands reports whether the occurrence's trouble is still the stream's.
func (o Occurrence) Stands(now *explain.Trouble) bool {
	return now != nil && now.Kind == o.Trouble.Kind && now.Since.Equal(o.Trouble.Since)
}

func occasionOf(event events.Event) (notification.Message, bool) {
	switch e := event.(type) {
	case events.WorkflowSucceeded:
		return ended(notification.Succeeded, events.Succeeded, e.WorkflowEnd), true
	case events.WorkflowFailed:
		return ended(notification.Failed, events.Failed, e.WorkflowEnd), true
	case events.WorkflowErrored:
		return ended(notification.Failed, events.Error, e.WorkflowEnd), true
	case events.WorkflowAbandoned:
		end := events.WorkflowEnd{Message: "abandoned while halted", Cause: events.CauseAborted}
		return ended(notification.Failed, events.Error, end), true
	case events.NodeStarted:
		if e.Type == events.NodeSuspend && e.ResumeAfter == nil {
			return notification.Message{Occasion: notification.Approval, Step: &notification.Step{Name: e.Node}}, true
		}
	case events.WorkflowLate:
		return late("it", e.Due, e.Reason), true
	case events.CronTickLate:
		return late("the run of "+timeText(e.ScheduledTime), e.Due, e.Reason), true
	case events.CronTickMissed:
		return tickLost(e.Tick, "was missed", e.Reason), true
	case events.CronTickFailed:
		return tickLost(e.Tick, "could not be submitted", e.Error), true
	case events.CronTickSkipped:
		message := tickLost(e.Tick, "was skipped", e.Reason)
		message.Cause = e.Cause
		return message, e.Cause != events.CauseWhenFalse
	}
	return notification.Message{}, false
}

func ended(occasion notification.Occasion, phase events.Phase, end events.WorkflowEnd) notification.Message {
	message := notification.Message{Occasion: occasion, Cause: end.Cause, Text: end.Message}
	message.Phase = string(phase)
	if step := end.FailedStep; step != nil {
		message.Step = &notification.Step{Name: step.Node, Cause: step.Cause, Message: shortened(step.Message)}
	}
	return message
}

func late(what string, due events.Due, reason string) notification.Message {
	text := fmt.Sprintf("%s was due to finish by %s (%s): %s", what, timeText(due.At), due.Rule, reason)
	return notification.Message{Occasion: notification.Late, Text: text}
}

func tickLost(tick events.Tick, fate, reason string) notification.Message {
	text := fmt.Sprintf("the tick of %s %s: %s", timeText(tick.ScheduledTime), fate, reason)
	return notification.Message{Occasion: notification.TickLost, Text: text}
}

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (s Source) subject() notification.Subject {
	subject := notification.Subject{
		Kind: s.Stream.Kind, Namespace: s.Stream.Namespace, Name: s.Stream.Name, UID: s.Stream.UID, Labels: s.Labels,
	}
	switch s.Stream.Kind {
	case events.KindCron:
		subject.Cron = s.Stream.Name
	case events.KindWorkflow:
		subject.Cron = s.Labels[spec.LabelCron]
		subject.Template = cmp.Or(s.Labels[spec.LabelTemplate], s.Labels[spec.LabelClusterTemplate])
	default:
	}
	return subject
}

// TakeLabelsOf puts the labels of the occurrence's cron under its own, so that one selector finds a cron and its runs.
func (o *Occurrence) TakeLabelsOf(cron *spec.CronWorkflow) {
	var ofRuns map[string]string
	if declared := cron.Spec.WorkflowMetadata; declared != nil && o.Kind == events.KindCron {
		ofRuns = declared.Labels
	}
	o.Labels = spec.Union(cron.Metadata.Labels, ofRuns, o.Labels, map[string]string{spec.LabelCron: o.Cron})
}

// Shard says which replica routes a namespace's occurrences.
func Shard(namespace string) int { return events.ShardOf(idOf(namespace)) }

func shortened(text string) string {
	if len(text) <= longestText {
		return text
	}
	return strings.ToValidUTF8(text[:longestText], "") + "…"
}

// idOf gives a UUID of the version that is free for such uses.
func idOf(parts ...string) string {
	const customVersion = 8
	return uuid.NewHash(sha256.New(), uuid.Nil, []byte(strings.Join(parts, "\x00")), customVersion).String()
}
