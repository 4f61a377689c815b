package controller

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	// logPatience is how long the messages of one round wait for their logs. They then go without.
	logPatience = 5 * time.Second
	// logTailBytes bounds the end of a log that is read for a message.
	logTailBytes = 32 << 10
)

// courier completes letters, and hands them to their receivers. It writes nothing.
type courier struct {
	Notifications
	store Store
	logs  *logKeeper
}

func (c *courier) send(ctx context.Context, from *notifier.State, letters []notifier.Letter) (results []notifier.Result) {
	reading, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	target, err := from.Spec.Resolved(func(key notification.SecretKey) (string, error) {
		secret, err := c.Secret(reading, from.Stream.Namespace, key.Name)
		if err != nil {
			return "", err
		}
		return notifier.ValueIn(secret, key)
	})
	if err != nil {
		return failedAll(letters, err)
	}
	for i, outcome := range c.Sender.SendAll(ctx, target, c.complete(ctx, letters, from.Spec.LogTail)) {
		results = append(results, notifier.Result{Letter: letters[i], Outcome: outcome})
	}
	return results
}

func (c *courier) complete(ctx context.Context, letters []notifier.Letter, logLines int) (messages []notification.Message) {
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	for _, letter := range letters {
		message := notifier.Linked(letter.Message, c.Dashboard)
		if logLines > 0 && message.Occasion == notification.Failed && message.Step != nil {
			message.Log = lastLines(c.logOf(ctx, message).last(logTailBytes), logLines)
		}
		messages = append(messages, message)
	}
	return messages
}

// logOf gives what can be had of the failed step's log, which may be nothing.
func (c *courier) logOf(ctx context.Context, message notification.Message) logText {
	ref, isSaved := pod.Ref{Owner: pod.Owner{Namespace: message.Namespace, Name: message.Name, UID: message.UID}}, false
	err := CatchUp(ctx, c.store, message.UID, 0, func(record events.Record) {
		// A retry of the workflow may have given the step another pod since.
		hadEnded := record.Time.After(message.Time)
		switch e := record.Event.(type) {
		case events.NodeStarted:
			if e.Node == message.Step.Name && !hadEnded {
				ref.Name, ref.UID, isSaved = e.Pod, "", false
			}
		case events.PodCreated:
			if e.Node == message.Step.Name && !hadEnded {
				ref.Name, ref.UID = e.Pod, e.UID
			}
		case events.LogSaved:
			isSaved = isSaved || e.Pod == ref.Name
		}
	})
	if err != nil || ref.Name == "" {
		return logText{}
	}
	// The pod is asked first, since it is deleted only once its log is saved.
	if !isSaved && ref.UID != "" {
		served, err := c.logs.readLog(ctx, logKey{ref, spec.MainContainer}, logTailBytes)
		if err == nil && len(served.lines) > 0 {
			return served
		}
	}
	stored, err := c.store.SavedLog(ctx, message.UID, ref.Name, spec.MainContainer)
	if err != nil {
		return logText{}
	}
	saved, _ := decompressed(stored) // What could be read is worth sending.
	return saved
}

// lastLines leaves out their times.
func lastLines(log logText, count int) string {
	var lines []string
	for line := range bytes.Lines(log.lines) {
		if !timeOf(line).IsZero() {
			_, line, _ = bytes.Cut(line, []byte(" "))
		}
		lines = append(lines, string(line))
	}
	return strings.ToValidUTF8(strings.Join(lines[max(0, len(lines)-count):], ""), "\uFFFD")
}

// failedAll is the result of letters that could not be handed to their receiver.
func failedAll(letters []notifier.Letter, err error) (results []notifier.Result) {
	for _, letter := range letters {
		results = append(results, notifier.Result{Letter: letter, Outcome: notification.Outcome{Error: errorText(err)}})
	}
	return results
}
