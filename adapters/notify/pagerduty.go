package notify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"time"

	"github.com/wakeline/wakeline/domain/notification"
)

const (
	pagerDutyURL     = "https://events.pagerduty.com/v2/enqueue"
	maxSummaryBytes  = 1024
	maxDedupKeyBytes = 255
)

// pagerDutyEvent is an alert event of the Events API v2.
type pagerDutyEvent struct {
	RoutingKey string           `json:"routing_key"`
	Action     string           `json:"event_action"`
	DedupKey   string           `json:"dedup_key"`
	Payload    pagerDutyPayload `json:"payload,omitzero"`
	Client     string           `json:"client,omitempty"`
	Links      []pagerDutyLink  `json:"links,omitempty"`
}

type pagerDutyPayload struct {
	Summary   string            `json:"summary"`
	Source    string            `json:"source"`
	Severity  string            `json:"severity"`
	Timestamp time.Time         `json:"timestamp"`
	Component string            `json:"component,omitempty"`
	Group     string            `json:"group,omitempty"`
	Class     string            `json:"class"`
	Details   map[string]string `json:"custom_details"`
}

type pagerDutyLink struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

var severities = map[notification.Occasion]string{
	notification.Failed:   "error",
	notification.TickLost: "error",
	notification.Trouble:  "error",
	notification.Late:     "warning",
}

// pagerDutyRequests open the message's own alert before they resolve others, so that a failure between the two leaves
// one too many and never none.
func pagerDutyRequests(target notification.PagerDuty, message notification.Message) ([]request, error) {
	var all []pagerDutyEvent
	resolve := func(incident string) {
		all = append(all, pagerDutyEvent{RoutingKey: target.RoutingKey, Action: "resolve", DedupKey: dedupKey(incident)})
	}
	incident := cmp.Or(message.Incident, message.ID)
	switch {
	case message.Occasion == notification.Test:
		all = append(all, trigger(target, message, incident))
		resolve(incident)
	case message.Occasion == notification.Recovered && len(message.Resolves) == 0:
		resolve(incident)
	case !onlyResolves(message):
		all = append(all, trigger(target, message, incident))
	}
	for _, over := range message.Resolves {
		resolve(over)
	}
	return jsonRequests(cmp.Or(target.URL, pagerDutyURL), all...)
}

func onlyResolves(message notification.Message) bool {
	isGoodNews := message.Occasion == notification.Recovered || message.Occasion == notification.Succeeded
	return isGoodNews && len(message.Resolves) > 0
}

func trigger(target notification.PagerDuty, message notification.Message, incident string) pagerDutyEvent {
	p := pageOf(message)
	summary := p.title
	if reason := oneLine(message.Reason()); reason != "" {
		summary += ": " + reason
	}
	event := pagerDutyEvent{
		RoutingKey: target.RoutingKey, Action: "trigger", DedupKey: dedupKey(incident), Client: userAgent,
		Payload: pagerDutyPayload{
			Summary:   head(summary, maxSummaryBytes),
			Source:    cmp.Or(path.Join(message.Namespace, message.Name), userAgent),
			Severity:  cmp.Or(target.Severity, severities[message.Occasion], "info"),
			Timestamp: message.Time.UTC(),
			Component: cmp.Or(message.Cron, message.Template),
			Group:     message.Namespace,
			Class:     string(message.Occasion),
			Details:   map[string]string{},
		},
	}
	for _, fact := range p.facts {
		event.Payload.Details[fact.Label] = fact.Text
	}
	if p.log != "" {
		event.Payload.Details["Log"] = p.log
	}
	if p.link != "" {
		event.Links = []pagerDutyLink{{Href: p.link, Text: linkText}}
	}
	return event
}

func dedupKey(incident string) string {
	if len(incident) <= maxDedupKeyBytes {
		return incident
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(incident)))
}
