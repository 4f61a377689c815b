package pages

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Period is how the charts divide their time.
type Period struct {
	Step  time.Duration
	Count int
}

// Periods are the choices of the overview.
var Periods = []Choice[Period]{
	{"1h", "1 hour", Period{2 * time.Minute, 30}}, {"6h", "6 hours", Period{10 * time.Minute, 36}},
	{"", "24 hours", Period{30 * time.Minute, 48}}, {"7d", "7 days", Period{4 * time.Hour, 42}},
}

// Situation is what the overview says of one namespace, or of all.
type Situation struct {
	Window  projections.Window
	Buckets []projections.Bucket
	// Failures are the latest to have happened in the window.
	Failures []projections.Failure
	// Active are the latest of the unfinished workflows.
	Active []projections.Listing
}

// Concern is a row of what needs attention.
type Concern struct {
	Notice
	Kind, Namespace string
	Since           time.Time
}

// Failure is a row of the commonest failures.
type Failure struct {
	projections.CommonFailure
	Href  string
	Meter Meter
}

// OverviewView says what is wrong, and then how things go.
type OverviewView struct {
	Concerns []Concern
	Pager    Pager
	Periods  []Link
	Charts   []Chart
	Failures []Failure
	// Sampled is how many failures were looked at, if there were more.
	Sampled int
	Active  Table
}

var kindNames = map[events.Kind]string{
	events.KindWorkflow: "workflow", events.KindCron: "cron", events.KindLock: "lock", events.KindTemplate: "template",
	events.KindClusterTemplate: "cluster template", events.KindBinding: "event binding", events.KindNotifier: "notifier",
}

// Overview is the first page. The situation has at most mostFailures.
func Overview(f Frame, concerns []projections.Concern, s Situation, mostFailures int) Page {
	v := OverviewView{
		Periods: linksOf(f, "period", Periods), Charts: chartsOf(f, s), Active: tableOf(f, Found{Listings: s.Active}),
	}
	concerns, v.Pager = paged(f.Address, "page", concerns, 8)
	for _, concern := range concerns {
		subject := concern.Stream
		if subject.Kind == events.KindRefusal {
			subject = projections.Refused(subject)
		}
		row := Concern{
			Notice: noticeOf(concern.Trouble), Kind: kindNames[subject.Kind],
			Namespace: concern.Stream.Namespace, Since: concern.Since,
		}
		row.Subject = Link{Text: subject.Name, Href: f.Of(concern.Stream)}
		v.Concerns = append(v.Concerns, row)
	}
	for _, common := range projections.CommonFailures(s.Failures, 6) {
		bar := Bar{Class: "failed", X: "0", Width: percent(float64(common.Count), float64(len(s.Failures)))}
		v.Failures = append(v.Failures, Failure{common, f.Of(common.Latest.Stream), Meter{Bars: []Bar{bar}}})
	}
	if len(s.Failures) == mostFailures {
		v.Sampled = len(s.Failures)
	}
	title := "Overview"
	if v.Pager.Total > 0 {
		title = "(" + count(v.Pager.Total) + ") " + title
	}
	return Page{Frame: f, Title: title, Section: "Overview", Refresh: 5 * time.Second, Body: v, view: "overview"}
}

// measure says what a chart shows of a bucket: a value for each of its Legend, stacked from the bottom.
type measure struct {
	Chart
	phase  string
	values func(projections.Bucket) []float64
	say    func(projections.Bucket) string
	// scale rounds the highest column up, and mark writes a height.
	scale func(float64) float64
	mark  func(float64) string
}

func chartsOf(f Frame, s Situation) (charts []Chart) {
	sum := projections.SumOf(s.Buckets)
	rate := func(b projections.Bucket) string { return fmt.Sprintf("%.3g%%", math.Round(1000*b.FailureRate())/10) }
	measures := []measure{{
		Chart: Chart{
			Title: "Throughput", Figure: count(sum.Total()), Note: "submitted",
			Legend: []Look{{"succeeded", "Succeeded"}, {"failed", "Failed"}, {"running", "Unfinished"}},
		},
		values: func(b projections.Bucket) []float64 {
			return []float64{float64(b.Succeeded), float64(b.Failed), float64(b.Unfinished)}
		},
		say: func(b projections.Bucket) string {
			return fmt.Sprintf(
				"%s succeeded, %s failed, %s unfinished", count(b.Succeeded), count(b.Failed), count(b.Unfinished),
			)
		},
		scale: roundCount, mark: func(value float64) string { return count(int(value)) },
	}, {
		Chart: Chart{
			Title: "Failure rate", Figure: rate(sum), Note: count(sum.Failed) + " of those submitted in this period failed",
			Legend: []Look{{"failed", "Of those that ended"}},
		},
		phase: "Failed", values: func(b projections.Bucket) []float64 { return []float64{100 * b.FailureRate()} },
		say:   func(b projections.Bucket) string { return rate(b) + " of " + count(b.Failed+b.Succeeded) + " failed" },
		scale: roundCount, mark: func(value float64) string { return count(int(value)) + "%" },
	}, {
		Chart: Chart{
			Title: "Duration", Figure: duration(sum.Median), Note: "median",
			Legend: []Look{{"median", "Median"}, {"slow", "95th percentile"}},
		},
		phase: "Succeeded",
		values: func(b projections.Bucket) []float64 {
			return []float64{float64(b.Median), float64(b.Slow - b.Median)}
		},
		say: func(b projections.Bucket) string {
			return "median " + duration(b.Median) + ", 95th percentile " + duration(b.Slow)
		},
		scale: func(highest float64) float64 {
			return 2 * float64(roundStep(max(time.Second, time.Duration(highest))/2))
		},
		mark: func(value float64) string { return duration(time.Duration(value)) },
	}}
	if sum.Succeeded == 0 {
		measures[2].Figure = "–"
	}
	for _, m := range measures {
		charts = append(charts, m.chart(f, s))
	}
	return charts
}

func (m measure) chart(f Frame, s Situation) Chart {
	highest, columns := 0.0, float64(len(s.Buckets))
	for _, b := range s.Buckets {
		height := 0.0
		for _, value := range m.values(b) {
			height += value
		}
		highest = max(highest, height)
	}
	top := m.scale(highest)
	m.Marks, m.From = []string{m.mark(top), m.mark(top / 2), "0"}, s.Window.From
	m.Middle = m.From.Add(s.Window.Step * time.Duration(s.Window.Count/2))
	for i, b := range s.Buckets {
		if b.Total() == 0 {
			continue
		}
		since, until := b.From.UTC().Format(time.RFC3339), b.From.Add(s.Window.Step).UTC().Format(time.RFC3339)
		column := columnOf(float64(i), columns, top, m.Legend, m.values(b))
		column.Title, column.From = m.say(b), b.From
		column.Href = f.To("/workflows", "namespace", f.Namespace, "phase", m.phase, "since", since, "until", until)
		m.Columns = append(m.Columns, column)
	}
	return m.Chart
}

// roundCount is a round number that is no less, and whose half is whole.
func roundCount(least float64) float64 {
	steps := []float64{2, 4, 6, 8, 10}
	for unit := 1.0; ; unit *= 10 {
		if at := slices.IndexFunc(steps, func(step float64) bool { return step*unit >= least }); at >= 0 {
			return steps[at] * unit
		}
	}
}
