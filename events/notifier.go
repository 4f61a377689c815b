package events

import (
	"encoding/json"
	"time"
)

// KindNotifier is the kind of a stream that holds a notifier's versions, and its attempts to send.
const KindNotifier Kind = "Notifier"

// NotifierCreated opens a notifier's stream. It hears of what is committed from here on.
type NotifierCreated struct {
	fact     `level:"2"`
	Manifest json.RawMessage `json:"manifest"`
}

// NotifierUpdated is a new version of the manifest. What has failed is tried again at once.
type NotifierUpdated struct {
	fact     `level:"2"`
	Manifest json.RawMessage `json:"manifest"`
}

// NotifierDeleted takes a notifier off the live listing.
type NotifierDeleted struct {
	fact `level:"2"`
}

// Attempt is one try at sending one message.
type Attempt struct {
	// ID is the message's, as its receiver sees it.
	ID       string `json:"id"`
	Occasion string `json:"occasion"`
	// About has the first few runs or crons that the message is about, and Count all the occasions that it stands for.
	About []Mention `json:"about,omitempty"`
	Count int       `json:"count"`
	// Number counts from 1.
	Number int `json:"attempt"`
	// Status is the receiver's HTTP status or SMTP code, if it gave one.
	Status int `json:"status,omitempty"`
	// Test is set on a sample that a user has asked for.
	Test bool `json:"test,omitempty"`
}

// Mention names what a message is about.
type Mention struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// NotificationSent says that the receiver has taken a message.
type NotificationSent struct {
	fact `level:"2"`
	Attempt
	Warning string `json:"warning,omitempty"`
	// Streak counts the messages that people have been sent in quick succession. The next waits for QuietUntil.
	Streak     int       `json:"streak,omitempty"`
	QuietUntil time.Time `json:"quietUntil,omitzero"`
}

// NotificationFailed says why the receiver has not taken a message. Without RetryAt, the message is given up.
type NotificationFailed struct {
	fact `level:"2"`
	Attempt
	Error   string    `json:"error"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	// Alone says that the receiver takes other messages, so that these do not wait for RetryAt.
	Alone bool `json:"alone,omitempty"`
}

// NotificationsDropped gives up occasions that were still waiting.
type NotificationsDropped struct {
	fact   `level:"2"`
	About  []Mention `json:"about,omitempty"`
	Count  int       `json:"count"`
	Reason string    `json:"reason"`
}

// NotifierCheckpoint is what follows from a notifier's attempts.
type NotifierCheckpoint struct {
	// Sent and Lost count occasions: those that were delivered, and those that were given up.
	Sent          int       `json:"sent"`
	Lost          int       `json:"lost"`
	LastSentAt    time.Time `json:"lastSentAt,omitzero"`
	LastAttemptAt time.Time `json:"lastAttemptAt,omitzero"`
	// Streak and QuietUntil are the last NotificationSent's.
	Streak     int       `json:"streak,omitempty"`
	QuietUntil time.Time `json:"quietUntil,omitzero"`
	// Failing is set while the receiver takes nothing, and Retries has the messages that it has not taken.
	Failing Failing   `json:"failing,omitzero"`
	Retries []Failing `json:"retries,omitempty"`
	// Problem is the last thing to have gone wrong since the last delivery.
	Problem      string    `json:"problem,omitempty"`
	ProblemSince time.Time `json:"problemSince,omitzero"`
}

// Failing is a series of failed attempts.
type Failing struct {
	// ID is the message's, if the series is one message's.
	ID       string    `json:"id,omitempty"`
	Attempts int       `json:"attempts"`
	Since    time.Time `json:"since"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
}
