package notifier

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// TroubleFailing is the kind of a notifier's trouble.
const TroubleFailing = "NotifierFailing"

// troubleFrom is the failed attempt from which somebody should look. Most failures mend themselves sooner.
const troubleFrom = 3

// State is a notifier's history, folded. A copy shares nothing that Apply changes.
type State struct {
	Stream    events.Stream
	Version   int
	Live      bool
	CreatedAt time.Time
	// Manifest holds since ManifestVersion. In a state that was made from a listing, it is Redacted.
	Manifest        json.RawMessage
	ManifestVersion int
	Labels          map[string]string
	Spec            spec.NotifierSpec
	events.NotifierCheckpoint

	selector labels.Selector
}

// New is the state of a stream before its first event.
func New(stream events.Stream) *State {
	return &State{Stream: stream, Live: true, selector: labels.Nothing()}
}

// Define takes a stored manifest. One that cannot be read selects nothing.
func (s *State) Define(manifest json.RawMessage, version int) {
	var read spec.Notifier
	err := json.Unmarshal(manifest, &read)
	s.Manifest, s.ManifestVersion, s.Labels, s.Spec = manifest, version, read.Metadata.Labels, read.Spec
	s.selector = labels.Nothing()
	selector, selectorErr := metav1.LabelSelectorAsSelector(cmp.Or(read.Spec.Selector, &metav1.LabelSelector{}))
	if err == nil && selectorErr == nil {
		s.selector = selector
	}
}

// Apply folds one record in.
func (s *State) Apply(record events.Record) {
	s.Version = record.Version
	switch e := record.Event.(type) {
	case events.NotifierCreated:
		s.CreatedAt = record.Time
		s.Define(e.Manifest, record.Version)
	case events.NotifierUpdated:
		s.Define(e.Manifest, record.Version)
		s.Failing, s.Retries = events.Failing{}, slices.Clone(s.Retries)
		for i := range s.Retries {
			s.Retries[i].RetryAt = time.Time{}
		}
	case events.NotifierDeleted:
		s.Live = false
	case events.NotificationSent:
		s.applySent(e, record.Time)
	case events.NotificationFailed:
		s.applyFailed(e, record.Time)
	case events.NotificationsDropped:
		s.Lost, s.Retries = s.Lost+e.Count, nil
		s.noteProblem(fmt.Sprintf("gave up %d notifications: %s", e.Count, e.Reason), record.Time)
	case events.Checkpoint:
		if e.Notifier != nil {
			s.NotifierCheckpoint = *e.Notifier
		}
	}
}

// applySent ends a pause after a test too, which is how a user says that the receiver is mended.
func (s *State) applySent(e events.NotificationSent, at time.Time) {
	s.LastAttemptAt, s.Failing, s.Problem, s.ProblemSince = at, events.Failing{}, "", time.Time{}
	if e.Test {
		return
	}
	s.Sent, s.LastSentAt, s.Streak, s.QuietUntil = s.Sent+e.Count, at, e.Streak, e.QuietUntil
	s.Retries = s.retriesBeside(e.ID)
}

func (s *State) applyFailed(e events.NotificationFailed, at time.Time) {
	if e.Test {
		s.noteProblem(e.Error, at)
		return
	}
	own := events.Failing{ID: e.ID, Attempts: e.Number, Since: cmp.Or(s.retryOf(e.ID).Since, at)}
	s.LastAttemptAt, s.Retries = at, s.retriesBeside(e.ID)
	switch {
	case e.RetryAt.IsZero():
		s.Lost += e.Count
		s.noteProblem("gave up a notification: "+e.Error, at)
		return
	case e.Alone:
		own.RetryAt = e.RetryAt
	default:
		s.Failing = events.Failing{
			Attempts: s.Failing.Attempts + 1, Since: cmp.Or(s.Failing.Since, at),
			RetryAt: slices.MaxFunc([]time.Time{e.RetryAt, s.pauseSetAt(at)}, time.Time.Compare),
		}
	}
	s.Retries = append(s.Retries, own)
	if max(own.Attempts, s.Failing.Attempts) >= troubleFrom {
		s.noteProblem(e.Error, cmp.Or(s.Failing.Since, own.Since))
	}
}

// pauseSetAt is the pause that another failure of the same round has set, since each may have had a Retry-After.
func (s *State) pauseSetAt(at time.Time) time.Time {
	if s.Failing.Since.Equal(at) {
		return s.Failing.RetryAt
	}
	return time.Time{}
}

func (s *State) noteProblem(problem string, since time.Time) {
	s.Problem, s.ProblemSince = problem, cmp.Or(s.ProblemSince, since)
}

// retryOf is zero for a message that has not failed.
func (s *State) retryOf(id string) events.Failing {
	at := slices.IndexFunc(s.Retries, func(retry events.Failing) bool { return retry.ID == id })
	if at < 0 {
		return events.Failing{}
	}
	return s.Retries[at]
}

// retriesBeside leaves one out. People's messages go one at a time, and a digest takes in what has failed before it.
func (s *State) retriesBeside(id string) (others []events.Failing) {
	for _, retry := range s.Retries {
		if retry.ID != id && !s.Spec.IsReadByPeople() {
			others = append(others, retry)
		}
	}
	return others
}

// Trouble is nil if all is well.
func (s *State) Trouble() *explain.Trouble {
	if !s.Live || s.Problem == "" {
		return nil
	}
	return &explain.Trouble{Kind: TroubleFailing, Reason: s.Problem, Since: s.ProblemSince}
}
