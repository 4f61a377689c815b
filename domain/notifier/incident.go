package notifier

import (
	"path"
	"time"

	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// IncidentsKept is how long an incident is remembered after its last occasion. A quarterly cron still recovers.
const IncidentsKept = 100 * 24 * time.Hour

// Incident is something that has gone wrong with a series of runs, such as a cron's.
type Incident struct {
	// Name is that of messages, and is unique across namespaces.
	Name     string
	Series   string
	Occasion notification.Occasion
	// Resolved is set once a run of the series has succeeded.
	Resolved bool
}

// series names the runs whose success ends what the occurrence reports.
func (o Occurrence) series() string {
	switch {
	case o.Kind == events.KindWorkflow && o.Occasion == notification.Trouble:
		return o.ownSeries()
	case o.Cron != "":
		return path.Join(string(events.KindCron), o.Cron)
	case o.Template != "" && o.Labels[spec.LabelTemplate] == "":
		return path.Join(string(events.KindClusterTemplate), o.Template)
	case o.Template != "":
		return path.Join(string(events.KindTemplate), o.Template)
	}
	return path.Join(string(o.Kind), o.Name)
}

func (o Occurrence) ownSeries() string { return path.Join(string(o.Kind), o.Name, o.UID) }

// Series are those whose incidents Route must know in order to route the occurrence.
func (o Occurrence) Series() []string {
	if o.Occasion != notification.Succeeded {
		return []string{o.series()}
	}
	all := []string{o.series(), o.ownSeries()}
	if original := o.Labels[spec.LabelResubmittedFrom]; original != "" {
		all = append(all, path.Join(string(events.KindWorkflow), original))
	}
	return all
}

// incident is the same for all failures of a series. Trouble has its own, which keeps it from being told twice: once
// for each kind in a run, and once for each spell in what lives longer.
func (o Occurrence) incident() Incident {
	incident := Incident{Series: o.series(), Occasion: o.Occasion}
	incident.Name = path.Join(o.Namespace, incident.Series, string(o.Occasion))
	if o.Trouble == nil {
		return incident
	}
	incident.Name += "/" + o.Trouble.Kind
	if o.Kind != events.KindWorkflow {
		incident.Name += "/" + timeText(o.Trouble.Since)
	}
	return incident
}
