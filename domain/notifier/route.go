package notifier

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/notification"
)

// mostLabels bounds those that a message carries. A selector sees all.
const mostLabels = 64

// Routing is what becomes of some occurrences of one namespace.
type Routing struct {
	// Parcels are in the order of their occasions.
	Parcels []Parcel
	// Incidents are those that have changed.
	Incidents []Incident
}

// Notifiers gives the UIDs of those that get any parcel, in order.
func (r Routing) Notifiers() []string {
	var uids []string
	for _, parcel := range r.Parcels {
		uids = append(uids, parcel.Notifiers...)
	}
	slices.Sort(uids)
	return slices.Compact(uids)
}

// Parcel is one occasion, with the UIDs of the notifiers that want it.
type Parcel struct {
	notification.Message
	Notifiers []string
}

type router struct {
	notifiers []*State
	now       time.Time
	incidents map[string]Incident
	changed   map[string]Incident
	parcels   []Parcel
}

// Route takes the occurrences in order. known has the incidents of their Series.
func Route(occurrences []Occurrence, notifiers []*State, known []Incident, now time.Time) Routing {
	r := router{notifiers: notifiers, now: now, incidents: map[string]Incident{}, changed: map[string]Incident{}}
	for _, incident := range known {
		r.incidents[incident.Name] = incident
	}
	for _, occurrence := range occurrences {
		if occurrence.Occasion == notification.Succeeded {
			r.address(occurrence.Message)
			r.resolve(occurrence)
		} else {
			r.report(occurrence)
		}
	}
	routing := Routing{Parcels: r.parcels}
	for _, name := range slices.Sorted(maps.Keys(r.changed)) {
		routing.Incidents = append(routing.Incidents, r.changed[name])
	}
	return routing
}

func (r *router) report(occurrence Occurrence) {
	incident := occurrence.incident()
	if _, wasTold := r.incidents[incident.Name]; wasTold && occurrence.Trouble != nil {
		return
	}
	r.incidents[incident.Name], r.changed[incident.Name] = incident, incident
	occurrence.Incident = incident.Name
	r.address(occurrence.Message)
}

func (r *router) address(message notification.Message) {
	var wanting []string
	for _, n := range r.notifiers {
		if slices.Contains(n.Spec.Occasions, message.Occasion) && n.covers(message) && n.accepts(message, r.now) {
			wanting = append(wanting, n.Stream.UID)
		}
	}
	r.add(message, wanting...)
}

func (r *router) add(message notification.Message, notifiers ...string) {
	if len(notifiers) == 0 {
		return
	}
	if len(message.Labels) > mostLabels {
		message.Labels = maps.Clone(message.Labels)
		for _, key := range slices.Sorted(maps.Keys(message.Labels))[mostLabels:] {
			delete(message.Labels, key)
		}
	}
	r.parcels = append(r.parcels, Parcel{message, notifiers})
}

// resolve closes the incidents that a success ends.
func (r *router) resolve(success Occurrence) {
	var over []Incident
	series := success.Series()
	for _, name := range slices.Sorted(maps.Keys(r.incidents)) {
		incident := r.incidents[name]
		if !incident.Resolved && slices.Contains(series, incident.Series) {
			incident.Resolved = true
			r.incidents[name], r.changed[name] = incident, incident
			over = append(over, incident)
		}
	}
	if len(over) == 0 {
		return
	}
	message := success.Message
	message.ID, message.Occasion = idOf(success.ID, string(notification.Recovered)), notification.Recovered
	for _, n := range r.notifiers {
		message.Resolves = n.recoversFrom(over)
		// An expression about failures must not keep their alerts open.
		if len(message.Resolves) > 0 && n.covers(message) && (n.Spec.ResolvesIncidents() || n.accepts(message, r.now)) {
			r.add(message, n.Stream.UID)
		}
	}
}

// recoversFrom names the incidents whose end the notifier wants to hear of.
func (s *State) recoversFrom(over []Incident) (names []string) {
	wantsRecoveries := slices.Contains(s.Spec.Occasions, notification.Recovered)
	for _, incident := range over {
		wasTold := slices.Contains(s.Spec.Occasions, incident.Occasion)
		isRecovery := incident.Occasion == notification.Failed || (wasTold && incident.Occasion != notification.Approval)
		if (wasTold && s.Spec.ResolvesIncidents()) || (wantsRecoveries && isRecovery) {
			names = append(names, incident.Name)
		}
	}
	return names
}

// covers leaves out a notifier's own trouble, which it could not send.
func (s *State) covers(message notification.Message) bool {
	return s.Live && (s.Spec.AllNamespaces || s.Stream.Namespace == message.Namespace) &&
		message.UID != s.Stream.UID && s.selector.Matches(labels.Set(message.Labels))
}

// accepts lets a message through whose expression fails: one too many is better than silence.
func (s *State) accepts(message notification.Message, now time.Time) bool {
	if s.Spec.When == "" {
		return true
	}
	holds, err := evaluate(s.Spec.When, message, now)
	return holds || err != nil
}

func evaluate(when string, message notification.Message, now time.Time) (bool, error) {
	step, cause := notification.Step{}, message.Cause
	if message.Step != nil {
		step = *message.Step
	}
	if step.Cause != "" {
		cause = step.Cause
	}
	variables := expression.Variables{"labels": func() any {
		// A copy, since some functions change a map in place.
		copied := map[string]any{}
		for key, value := range message.Labels {
			copied[key] = value
		}
		return copied
	}}
	for name, value := range map[string]string{
		"occasion": string(message.Occasion), "kind": string(message.Kind), "namespace": message.Namespace,
		"name": message.Name, "phase": message.Phase, "cron": message.Cron, "template": message.Template,
		"cause": string(cause), "message": message.Reason(), "step": step.Name,
	} {
		variables[name] = expression.Constant(value)
	}
	scope := expression.Scope{Sources: []expression.Source{variables.Source}, Now: now, Seed: message.ID}
	return scope.EvaluateBool(when)
}
