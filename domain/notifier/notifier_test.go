package notifier_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

const (
	webhook   = `webhook: {url: "https://hooks.example"}`
	slack     = `slack: {url: "https://chat.example/token"}`
	pagerDuty = `pagerDuty: {routingKey: key}`
)

func read(t *testing.T, settings string) *spec.Notifier {
	documents, err := spec.ReadDocuments([]byte("{metadata: {name: a}, spec: {" + settings + "}}"))
	require.NoError(t, err)
	manifest := &spec.Notifier{}
	require.NoError(t, documents[0].DecodeManifest(manifest).Err())
	return manifest
}

func newNotifier(t *testing.T, settings string) *notifier.State {
	manifest := read(t, settings)
	require.NoError(t, spec.ValidateNotifier(manifest).Err())
	encoded, err := json.Marshal(manifest)
	require.NoError(t, err)
	s := notifier.New(events.Stream{UID: "notifier", Kind: events.KindNotifier, Namespace: "data", Name: "on-call"})
	s.Apply(events.Record{Version: 1, Time: start, Event: events.NotifierCreated{Manifest: encoded}})
	return s
}

func runOf(namespace, name string) notifier.Source {
	return notifier.Source{
		Stream: events.Stream{UID: namespace + name, Kind: events.KindWorkflow, Namespace: namespace, Name: name},
		Labels: map[string]string{spec.LabelCron: "nightly", "team": "data"},
	}
}

func occur(source notifier.Source, happened ...events.Event) []notifier.Occurrence {
	journal := events.NewJournal(0, start, func(events.Record) {})
	for _, event := range happened {
		journal.Emit(event)
	}
	return notifier.OccurrencesOf(source, journal.Records)
}

var failure = events.WorkflowFailed{WorkflowEnd: events.WorkflowEnd{
	Cause: events.CauseStepFailed, FailedStep: &events.FailedStep{Node: "load", Cause: events.CausePodLost, Message: "gone"},
}}

func routed(s *notifier.State, occurrences ...[]notifier.Occurrence) (messages []notification.Message) {
	for _, parcel := range notifier.Route(slices.Concat(occurrences...), []*notifier.State{s}, nil, start).Parcels {
		messages = append(messages, parcel.Message)
	}
	return messages
}

func occasionsOf(messages []notification.Message) (occasions []notification.Occasion) {
	for _, message := range messages {
		occasions = append(occasions, message.Occasion)
	}
	return occasions
}

func TestWhichEventsAreOccasions(t *testing.T) {
	for _, example := range []struct {
		event events.Event
		want  notification.Occasion
	}{
		{failure, notification.Failed}, {events.WorkflowErrored{}, notification.Failed}, {events.WorkflowAbandoned{}, notification.Failed},
		{events.WorkflowSucceeded{}, notification.Succeeded},
		{events.WorkflowLate{}, notification.Late}, {events.CronTickLate{}, notification.Late},
		{events.NodeStarted{Type: events.NodeSuspend}, notification.Approval},
		{events.NodeStarted{Type: events.NodeSuspend, ResumeAfter: new(1.0)}, ""}, {events.NodeFailed{}, ""},
		{events.CronTickMissed{}, notification.TickLost}, {events.CronTickFailed{}, notification.TickLost},
		{events.CronTickSkipped{}, notification.TickLost}, {events.CronTickSkipped{Cause: events.CauseWhenFalse}, ""},
	} {
		var got notification.Occasion
		for _, occurrence := range occur(runOf("data", "a"), example.event) {
			got = occurrence.Occasion
		}
		assert.Equal(t, example.want, got, "%#v", example.event)
	}
}

func TestWhatANotifierSelects(t *testing.T) {
	for settings, want := range map[string]int{
		"occasions: [failed]":                                                                           1,
		"occasions: [failed], allNamespaces: true":                                                      2,
		"occasions: [late, succeeded]":                                                                  0,
		"occasions: [failed], selector: {matchLabels: {team: data}}":                                    1,
		"occasions: [failed], selector: {matchLabels: {team: web}}":                                     0,
		`occasions: [failed], when: 'cause == "PodLost" && cron == "nightly" && labels.team == "data"'`: 1,
		`occasions: [failed], when: 'step != "load"'`:                                                   0,
		`occasions: [failed], when: 'asInt(name) > 1'`:                                                  1,
	} {
		got := routed(newNotifier(t, settings+", "+webhook), occur(runOf("data", "a"), failure), occur(runOf("web", "a"), failure))
		assert.Len(t, got, want, settings)
	}
}

func TestABadNotifierIsRefusedByItsField(t *testing.T) {
	for settings, want := range map[string]string{
		webhook:                          "spec.occasions: is required",
		"occasions: [broke], " + webhook: `spec.occasions[0]: "broke" is not one of`,
		"occasions: [late], when: team == data, " + webhook: `spec.when: an occasion has no`,
		"occasions: [late], logTail: 1000, " + webhook:      "spec.logTail: must be",
	} {
		assert.ErrorContains(t, spec.ValidateNotifier(read(t, settings)).Err(), want)
	}
}

func TestOnlyTheFirstSuccessAfterAFailureIsARecovery(t *testing.T) {
	succeeds := func(name string) []notifier.Occurrence { return occur(runOf("data", name), events.WorkflowSucceeded{}) }
	nights := [][]notifier.Occurrence{
		succeeds("1"), occur(runOf("data", "2"), failure), occur(runOf("data", "3"), failure), succeeds("4"), succeeds("5"),
	}
	assert.Equal(t, []notification.Occasion{notification.Recovered}, occasionsOf(routed(newNotifier(t, "occasions: [recovered], "+slack), nights...)))

	paged := routed(newNotifier(t, `occasions: [failed], when: 'phase == "Failed"', `+pagerDuty), nights...)
	require.Equal(t, []notification.Occasion{notification.Failed, notification.Failed, notification.Recovered}, occasionsOf(paged))
	assert.Equal(t, paged[0].Incident, paged[1].Incident)
	assert.Equal(t, []string{paged[0].Incident}, paged[2].Resolves)
}

func TestTroubleIsToldOnce(t *testing.T) {
	trouble := explain.Trouble{Kind: explain.TroublePodWaiting, Reason: "no node", Since: start}
	told := []notifier.Occurrence{notifier.OccurrenceOfTrouble(runOf("data", "a"), trouble, time.Minute)}
	assert.Equal(t, start.Add(time.Minute), told[0].DueAt)
	assert.True(t, told[0].Stands(&trouble))
	assert.False(t, told[0].Stands(nil))
	assert.Len(t, routed(newNotifier(t, "occasions: [trouble], "+slack), told, told), 1)
}

// post has a notifier work on a fake clock.
type post struct {
	*notifier.State
	now      time.Time
	waiting  []notifier.Delivery
	answer   func(notification.Message) notification.Outcome
	taken    []notification.Message
	attempts int
}

func (p *post) add(name string, happened ...events.Event) {
	for _, occurrence := range occur(runOf("data", name), happened...) {
		p.waiting = append(p.waiting, notifier.Delivery{Message: occurrence.Message, QueuedAt: p.now})
	}
}

func (p *post) workFor(length time.Duration) {
	end := p.now.Add(length)
	for len(p.waiting) > 0 && !p.now.After(end) {
		plan := p.Plan(p.waiting[:min(len(p.waiting), p.PageSize())], p.now)
		var over []string
		switch {
		case len(plan.Dropped) > 0:
			over = p.Drop(p.now, plan.Dropped).Over
		case len(plan.Letters) > 0:
			over = p.Settle(p.now, events.ActorController, p.send(plan.Letters)).Over
		default:
			p.now = plan.WakeAt
		}
		p.waiting = slices.DeleteFunc(p.waiting, func(d notifier.Delivery) bool { return slices.Contains(over, d.ID) })
	}
	p.now = end
}

func (p *post) send(letters []notifier.Letter) (results []notifier.Result) {
	for _, letter := range letters {
		result := notifier.Result{Letter: letter}
		if p.answer != nil {
			result.Outcome = p.answer(letter.Message)
		}
		if result.Outcome.Delivered() {
			p.taken = append(p.taken, letter.Message)
		}
		p.attempts, results = p.attempts+1, append(results, result)
	}
	return results
}

func down(notification.Message) notification.Outcome { return notification.Outcome{Error: "refused"} }

func TestAStormBecomesAFewMessagesForPeople(t *testing.T) {
	for target, most := range map[string]int{slack: 10, webhook: 1000} {
		p := &post{State: newNotifier(t, "occasions: [failed], "+target), now: start}
		for i := range 1000 {
			p.add(fmt.Sprint(i), failure)
			p.workFor(100 * time.Millisecond)
		}
		p.workFor(time.Hour)
		assert.LessOrEqual(t, len(p.taken), most, target)
		assert.Equal(t, 1000, p.Sent, "all are counted")

		p.add("alone", failure)
		p.workFor(0)
		assert.Equal(t, "alone", p.taken[len(p.taken)-1].Name, "after a calm, one goes at once")
	}
}

func TestAReceiverMayBeDownForADay(t *testing.T) {
	p := &post{State: newNotifier(t, "occasions: [late, failed], "+webhook), now: start, answer: down}
	for i := range 24 {
		p.add(fmt.Sprint(i), events.WorkflowLate{}, failure)
		p.workFor(time.Hour)
	}
	assert.Less(t, p.attempts, 400)
	require.NotNil(t, p.Trouble())
	assert.Equal(t, start, p.Trouble().Since)

	p.answer = nil
	p.workFor(5 * time.Minute)
	byRun := map[string][]notification.Message{}
	for _, message := range p.taken {
		byRun[message.Name] = append(byRun[message.Name], message)
	}
	require.Len(t, byRun, 24)
	for _, messages := range byRun {
		assert.Equal(t, []notification.Occasion{notification.Late, notification.Failed}, occasionsOf(messages))
	}
	assert.Nil(t, p.Trouble())
	assert.Empty(t, p.Retries)
}

func TestOneBadMessageHoldsUpNoOtherRun(t *testing.T) {
	p := &post{State: newNotifier(t, "occasions: [failed], "+webhook), now: start}
	p.answer = func(message notification.Message) notification.Outcome {
		return map[string]notification.Outcome{"bad": {Error: "500"}, "hopeless": {Error: "400", Permanent: true}}[message.Name]
	}
	p.add("bad", failure)
	p.workFor(time.Minute)
	p.add("hopeless", failure)
	p.add("good", failure)
	p.workFor(time.Minute)
	assert.Equal(t, []int{1, 1, 1}, []int{p.Sent, p.Lost, len(p.waiting)})

	p.workFor(notifier.LongestWait + time.Hour)
	assert.Equal(t, []int{1, 2, 0}, []int{p.Sent, p.Lost, len(p.waiting)})
	assert.Contains(t, p.Trouble().Reason, "they have waited for 7 days")
}

func TestRetryAfterIsHeeded(t *testing.T) {
	p := &post{State: newNotifier(t, "occasions: [failed], "+slack), now: start}
	p.answer = func(notification.Message) notification.Outcome {
		return notification.Outcome{Error: "429", RetryAfter: time.Minute}
	}
	p.add("a", failure)
	p.workFor(59 * time.Second)
	assert.Equal(t, 1, p.attempts)
}

func TestANotifierThatIsNoLongerForAllDropsOthersOccasions(t *testing.T) {
	waiting := []notifier.Delivery{{Message: occur(runOf("web", "a"), failure)[0].Message, QueuedAt: start}}
	assert.Len(t, newNotifier(t, "occasions: [failed], allNamespaces: true, "+webhook).Plan(waiting, start).Letters, 1)
	assert.Equal(t, notifier.Plan{Dropped: waiting}, newNotifier(t, "occasions: [failed], "+webhook).Plan(waiting, start))
}
