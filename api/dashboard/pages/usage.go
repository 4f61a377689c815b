package pages

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/projections"
)

const groupsOfPage = 50

var (
	usagePeriods = []Choice[time.Duration]{
		{"24h", "24 hours", 24 * time.Hour}, {"7d", "7 days", 7 * 24 * time.Hour},
		{"", "30 days", 30 * 24 * time.Hour}, {"365d", "1 year", 365 * 24 * time.Hour},
	}
	usageGroupings = []Choice[projections.Grouping]{
		{"namespace", "Namespace", projections.ByNamespace}, {"template", "Template", projections.ByTemplate},
		{"cron", "Cron", projections.ByCron},
	}
)

// UsageView is a period's charts, and its groups.
type UsageView struct {
	Periods, Groupings []Link
	// Problem says why the filters were refused.
	Problem  string
	Warnings []string
	CSV      string
	HasCSV   bool
	Charts   []Chart
	// Headings are those of the rows' keys. Money is that of their costs, and empty without prices.
	Headings []string
	Money    string
	Rows     []UsageRow
}

// UsageRow is one group.
type UsageRow struct {
	projections.Usage
	Keys  []Link
	Meter Meter
}

// UsageQuery adds the page's own choices to the parameters that it shares with the REST route.
func UsageQuery(f Frame, query projections.UsageQuery) projections.UsageQuery {
	if query.Since.IsZero() {
		query.Since = cmp.Or(query.Until, f.Now).Add(-Chosen(usagePeriods, f.Query.Get("period")).Value)
	}
	query.Limit = groupsOfPage
	if key := f.Query.Get("label"); key != "" {
		query.By = []projections.Grouping{projections.ByLabel(key)}
	} else if len(query.By) == 0 && f.Namespace != "" {
		query.By = []projections.Grouping{projections.ByTemplate}
	}
	return query
}

// UsageStep is what each column of a report's charts stands for.
func UsageStep(report projections.UsageReport) projections.Grouping {
	switch days := report.Until.Sub(report.Since).Hours() / 24; {
	case days <= 3:
		return projections.ByHour
	case days <= 100:
		return projections.ByDay
	}
	return projections.ByMonth
}

// UsageRefused shows the problem under the filters, to be mended there.
func UsageRefused(f Frame, problem string) Page { return usagePage(f, UsageView{Problem: problem}, "") }

// Usage takes two reports of one period: its groups, and its series by UsageStep.
func Usage(f Frame, groups, series projections.UsageReport) Page {
	v := UsageView{Warnings: groups.Warnings, Charts: usageCharts(f, series)}
	if groups.Prices != nil {
		v.Money = cmp.Or(groups.Prices.Currency, "Cost")
	}
	var by []string
	for _, grouping := range groups.By {
		heading, isLabel := grouping.Label()
		if !isLabel {
			heading = strings.ToUpper(heading[:1]) + heading[1:]
		}
		v.Headings, by = append(v.Headings, heading), append(by, string(grouping))
	}
	v.HasCSV = len(f.Among) == 0 // Its route is of one namespace, or of all.
	v.CSV = f.To("/api/v1/usage/"+f.Namespace, "format", "csv", "limit", "10000", "by", strings.Join(by, ","),
		"since", groups.Since.Format(time.RFC3339), "until", groups.Until.Format(time.RFC3339),
		"labelSelector", f.Query.Get("labelSelector"))
	for _, group := range groups.Groups {
		row := usageRow(group.Usage, groups.Total)
		for i, key := range group.Keys {
			row.Keys = append(row.Keys, Link{Text: cut(100, key), Href: narrowedTo(f, groups.By[i], key)})
		}
		v.Rows = append(v.Rows, row)
	}
	if groups.Rest != nil {
		row := usageRow(*groups.Rest, groups.Total)
		for _, key := range groups.RestAsGroup().Keys {
			row.Keys = append(row.Keys, Link{Text: key})
		}
		v.Rows = append(v.Rows, row)
	}
	return usagePage(f, v, groups.By[len(groups.By)-1])
}

func usagePage(f Frame, v UsageView, by projections.Grouping) Page {
	chosen := Chosen(usagePeriods, f.Query.Get("period"))
	for _, period := range usagePeriods {
		href := f.With("period", period.Key, "since", "", "until", "")
		v.Periods = append(v.Periods, Link{period.Text, href, period == chosen && f.Query.Get("since") == ""})
	}
	for _, grouping := range usageGroupings {
		v.Groupings = append(v.Groupings, Link{grouping.Text, f.With("by", grouping.Key, "label", ""), grouping.Value == by})
	}
	return Page{Frame: f, Title: "Usage", Section: "Usage", Refresh: time.Minute, Body: v, view: "usage"}
}

// narrowedTo leads from a namespace or a label's value to its templates.
func narrowedTo(f Frame, grouping projections.Grouping, key string) string {
	label, isLabel := grouping.Label()
	switch {
	case grouping == projections.ByNamespace:
		return f.With("namespace", key, "by", "", "label", "")
	case isLabel && key != "":
		selector := strings.TrimPrefix(f.Query.Get("labelSelector")+","+label+"="+key, ",")
		return f.With("labelSelector", selector, "by", string(projections.ByTemplate), "label", "")
	}
	return ""
}

// usageLegend is from the bottom of a column.
var usageLegend = []Look{{"running", "Kept"}, {"pending", "Retried"}, {"failed", "Failed"}}

// byFate gives a value for each of usageLegend.
func byFate(u projections.Usage, of func(projections.Spent) float64) []float64 {
	retried, failed := of(u.Retried), of(u.Failed)
	return []float64{max(0, of(u.Spent)-retried-failed), retried, failed}
}

func usageRow(u, total projections.Usage) UsageRow {
	row, at := UsageRow{Usage: u}, 0.0
	for layer, share := range byFate(u, func(s projections.Spent) float64 { return s.ShareOf(total.Spent) }) {
		row.Meter.Bars = append(row.Meter.Bars, Bar{Class: usageLegend[layer].Class, X: percent(at, 1), Width: percent(share, 1)})
		at += share
	}
	row.Meter.Text = projections.ShareText(at)
	return row
}

// usageMeasure is what one chart shows.
type usageMeasure struct {
	title, unit string
	of          func(projections.Spent) float64
}

func usageCharts(f Frame, series projections.UsageReport) (charts []Chart) {
	if len(series.Groups) == 0 {
		return nil
	}
	measures := []usageMeasure{
		{"Steps", "hours", func(s projections.Spent) float64 { return s.StepHours }},
		{"CPU", "core hours", func(s projections.Spent) float64 { return s.CPUHours }},
		{"Memory", "GiB hours", func(s projections.Spent) float64 { return s.MemoryGiBHours }},
	}
	if series.Prices != nil {
		measures[0] = usageMeasure{"Cost", series.Prices.Currency, func(s projections.Spent) float64 { return s.Cost }}
	}
	if series.Total.GPUHours > 0 {
		measures = append(measures, usageMeasure{"GPU", "hours", func(s projections.Spent) float64 { return s.GPUHours }})
	}
	for _, m := range measures {
		charts = append(charts, m.chart(f, series))
	}
	return charts
}

func (m usageMeasure) say(u projections.Usage) string {
	whole := cmp.Or(m.of(u.Spent), 1)
	return strings.TrimPrefix(m.unit+", ", ", ") + projections.ShareText(m.of(u.Failed)/whole) + " failed, " +
		projections.ShareText(m.of(u.Retried)/whole) + " retried"
}

func (m usageMeasure) chart(f Frame, series projections.UsageReport) Chart {
	step := series.By[0]
	from, _ := step.Period(step.KeyOf(series.Since))
	_, until := step.Period(step.KeyOf(series.Until.Add(-time.Hour)))
	seconds := float64(until.Unix() - from.Unix())
	top := roundAmount(m.of(slices.MaxFunc(series.Groups, func(a, b projections.UsageGroup) int {
		return cmp.Compare(m.of(a.Spent), m.of(b.Spent))
	}).Spent))
	chart := Chart{
		Title: m.title, Figure: projections.AmountText(m.of(series.Total.Spent)), Note: m.say(series.Total), Legend: usageLegend,
		Marks: []string{projections.AmountText(top), projections.AmountText(top / 2), "0"},
		From:  from, Middle: time.Unix(from.Unix()+int64(seconds/2), 0), Until: until,
	}
	for _, group := range series.Groups {
		begins, ends := step.Period(group.Keys[0])
		width := float64(ends.Unix() - begins.Unix())
		column := columnOf(float64(begins.Unix()-from.Unix())/width, seconds/width, top, usageLegend, byFate(group.Usage, m.of))
		column.From, column.Title = begins, projections.AmountText(m.of(group.Spent))+" "+m.say(group.Usage)
		column.Href = f.With("since", begins.Format(time.RFC3339), "until", ends.Format(time.RFC3339))
		chart.Columns = append(chart.Columns, column)
	}
	return chart
}

// roundAmount is roundCount for what may be far less than 1.
func roundAmount(least float64) float64 {
	if least <= 0 {
		return 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(least)))
	return unit * roundCount(least/unit)
}
