package notification

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Occasion is a reason to tell someone.
type Occasion string

// The occasions.
const (
	Failed    Occasion = "failed"
	Late      Occasion = "late"
	Succeeded Occasion = "succeeded"
	Recovered Occasion = "recovered"
	Approval  Occasion = "approval"
	TickLost  Occasion = "tick-lost"
	Trouble   Occasion = "trouble"

	// Test is a sample, and Digested a digest. No notifier lists these.
	Test     Occasion = "test"
	Digested Occasion = "digest"
)

// Occasions are those that a notifier can list.
var Occasions = []Occasion{Failed, Late, Succeeded, Recovered, Approval, TickLost, Trouble}

// Message is what a target is told, in no target's format. Its texts are users' own, and of any length. Its JSON is
// the data of a webhook's CloudEvent.
type Message struct {
	// ID is the same at every attempt. It is of letters, digits, - and _.
	ID       string    `json:"id"`
	Occasion Occasion  `json:"occasion"`
	Time     time.Time `json:"time"`
	// Notifier is NAMESPACE/NAME.
	Notifier string `json:"notifier,omitempty"`

	Subject
	Cause events.Cause `json:"cause,omitempty"`
	// Text says what has happened: a workflow's message, why a tick was lost, what deadline has passed.
	Text string `json:"message,omitempty"`
	// Step is the innermost one that failed, or the one that waits for approval.
	Step *Step `json:"step,omitempty"`
	// Link is the subject's page in the dashboard, if its address is known.
	Link string `json:"link,omitempty"`
	// Log is the end of the step's log, if the notifier asks for it.
	Log string `json:"log,omitempty"`

	// Incident names the condition that this message reports, such as one cron's failing. PagerDuty keeps one alert
	// open for each. The ID stands in for it if it is empty.
	Incident string `json:"incident,omitempty"`
	// Resolves lists the incidents that are over.
	Resolves []string `json:"resolves,omitempty"`

	// Digest is set if the occasion is Digested.
	Digest *Digest `json:"digest,omitempty"`
}

// Subject is the run or the cron that a message is about.
type Subject struct {
	Kind      events.Kind `json:"kind,omitempty"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name,omitempty"`
	UID       string      `json:"uid,omitempty"`
	Phase     string      `json:"phase,omitempty"`
	// Cron and Template are what a run was started from.
	Cron     string            `json:"cron,omitempty"`
	Template string            `json:"template,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
}

// Step is a node of a run.
type Step struct {
	Name    string       `json:"name"`
	Cause   events.Cause `json:"cause,omitempty"`
	Message string       `json:"message,omitempty"`
}

// Digest stands for many messages.
type Digest struct {
	Counts map[Occasion]int `json:"counts"`
	// Examples are some of those that were counted. A target shows up to MaxExamples.
	Examples []Message `json:"examples,omitempty"`
}

// MaxExamples is how many of a digest's messages are worth keeping.
const MaxExamples = 10

// Add counts a message, and keeps it if there is room.
func (d *Digest) Add(message Message) {
	if d.Counts == nil {
		d.Counts = map[Occasion]int{}
	}
	d.Counts[message.Occasion]++
	if len(d.Examples) < MaxExamples {
		message.Log, message.Labels = "", nil
		d.Examples = append(d.Examples, message)
	}
}

// Total is how many messages the digest stands for.
func (d Digest) Total() int {
	total := 0
	for _, count := range d.Counts {
		total += count
	}
	return total
}

var predicates = map[Occasion]string{
	Failed:    "failed",
	Late:      "is late",
	Succeeded: "succeeded",
	Recovered: "recovered",
	Approval:  "is waiting for approval",
	TickLost:  "lost a tick",
	Trouble:   "is in trouble",
}

// Title is the message in one line.
func (m Message) Title() string {
	switch {
	case m.Digest != nil:
		var counts []string
		for _, occasion := range slices.Sorted(maps.Keys(m.Digest.Counts)) {
			counts = append(counts, fmt.Sprintf("%d %s", m.Digest.Counts[occasion], occasion))
		}
		return fmt.Sprintf("%d notifications: %s", m.Digest.Total(), strings.Join(counts, ", "))
	case m.Occasion == Test:
		return "A test of the notifier " + m.Notifier
	}
	return fmt.Sprintf("%s %s/%s %s", m.Kind, m.Namespace, m.Name, predicates[m.Occasion])
}

// Reason is the most exact text that says why: the step's, or else the subject's.
func (m Message) Reason() string {
	switch {
	case m.Step == nil:
		return m.Text
	case m.Step.Message != "":
		return m.Step.Name + ": " + m.Step.Message
	case m.Text != "":
		return m.Step.Name + ": " + m.Text
	}
	return m.Step.Name
}

// Fact is one line of a message for people.
type Fact struct{ Label, Text string }

// Facts are what people are told below the title, less the link, the log and a digest's examples.
func (m Message) Facts() []Fact {
	var step Step
	if m.Step != nil {
		step = *m.Step
	}
	cause, text := m.Cause, m.Text
	if step.Cause != "" {
		cause = step.Cause
	}
	// The run's own message adds nothing if it only passes the step's on.
	if text == step.Message || (m.Cause == events.CauseStepFailed && step.Message != "") {
		text = ""
	}
	facts := []Fact{
		{"Step", step.Name}, {"Cause", string(cause)}, {"Reason", step.Message}, {"Message", text},
		{"Cron", m.Cron}, {"Template", m.Template}, {"Time", m.Time.UTC().Format("2006-01-02 15:04:05 UTC")},
	}
	return slices.DeleteFunc(facts, func(fact Fact) bool { return fact.Text == "" })
}
