package projections

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
)

// Grouping is what usage is divided by: one of the constants, or ByLabel's.
type Grouping string

// The groupings. Those of time are in UTC.
const (
	ByNamespace Grouping = "namespace"
	ByTemplate  Grouping = "template"
	ByCron      Grouping = "cron"
	ByHour      Grouping = "hour"
	ByDay       Grouping = "day"
	ByMonth     Grouping = "month"
)

const labelGrouping = "label:"

// ClusterTemplateMark comes before the name of a ClusterWorkflowTemplate in a key of ByTemplate.
const ClusterTemplateMark = "cluster:"

// ByLabel divides usage by the values of one of the workflows' labels.
func ByLabel(key string) Grouping { return Grouping(labelGrouping + key) }

// Label undoes ByLabel.
func (g Grouping) Label() (key string, isLabel bool) {
	return strings.CutPrefix(string(g), labelGrouping)
}

// periodLayouts are those of the keys of the groupings of time.
var periodLayouts = map[Grouping]string{ByHour: "2006-01-02T15:00:00Z", ByDay: time.DateOnly, ByMonth: "2006-01"}

// IsTime reports whether the grouping divides the period.
func (g Grouping) IsTime() bool { return periodLayouts[g] != "" }

// KeyOf gives the key of the hour, day or month that a time is in.
func (g Grouping) KeyOf(at time.Time) string { return at.UTC().Format(periodLayouts[g]) }

// Period gives the hour, day or month that a key stands for.
func (g Grouping) Period(key string) (from, until time.Time) {
	from, _ = time.Parse(periodLayouts[g], key) // Keys are not users'.
	switch g {
	case ByMonth:
		return from, from.AddDate(0, 1, 0)
	case ByDay:
		return from, from.AddDate(0, 0, 1)
	}
	return from, from.Add(time.Hour)
}

func (g Grouping) check() error {
	key, isLabel := g.Label()
	switch {
	case isLabel:
		return checkUsageLabel(key)
	case g != ByNamespace && g != ByTemplate && g != ByCron && !g.IsTime():
		return fmt.Errorf("%q is not one of namespace, template, cron, label:KEY, hour, day, month", expression.Abbreviate(string(g)))
	}
	return nil
}

func checkUsageLabel(key string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%q is not the key of a label", expression.Abbreviate(key))
	}
	if followsTheRun(key) {
		return fmt.Errorf("%s says how a workflow stands, and is not kept with its usage", key)
	}
	return nil
}

// What one report may ask for.
const (
	mostGroupings, mostRequirements = 4, 20
	defaultGroups, mostGroups       = 1_000, 10_000
	defaultUsagePeriod              = 30 * 24 * time.Hour
	// MostUsageSums bounds what a report is made from: a sum for each group and each fate that it has.
	MostUsageSums = 100_000
)

// UsageQuery asks what workflows have requested between two times. Each field may be left out.
type UsageQuery struct {
	// Namespace is empty for all, or for those Among.
	Namespace    string
	Among        []string
	Since, Until time.Time
	Labels       labels.Requirements
	By           []Grouping
	// Limit is how many groups are given one by one.
	Limit int
}

// Completed checks a query, fills in what it leaves out, and widens its period to whole hours.
func (q UsageQuery) Completed(now time.Time) (UsageQuery, error) {
	until := cmp.Or(q.Until, now)
	since := q.Since
	if since.IsZero() {
		since = until.Add(-defaultUsagePeriod)
	}
	if !since.Before(until) {
		return q, errors.New("since: must be before until, which is now unless it is given")
	}
	q.Since, q.Until = since.UTC().Truncate(time.Hour), until.UTC().Add(time.Hour-1).Truncate(time.Hour)
	if q.Since.Year() < 1 || q.Until.Year() > 9999 {
		return q, errors.New("since and until: must be within the years 1 to 9999")
	}
	if err := q.check(); err != nil {
		return q, err
	}
	// Namesakes in two namespaces are not one template, or one cron.
	hasNames := slices.Contains(q.By, ByTemplate) || slices.Contains(q.By, ByCron)
	if len(q.By) == 0 || (hasNames && q.Namespace == "" && !slices.Contains(q.By, ByNamespace)) {
		q.By = append([]Grouping{ByNamespace}, q.By...)
	}
	q.Limit = cmp.Or(q.Limit, defaultGroups)
	return q, nil
}

func (q UsageQuery) check() error {
	switch {
	case len(q.By) > mostGroupings:
		return fmt.Errorf("by: has more than %d groupings", mostGroupings)
	case len(q.Labels) > mostRequirements:
		return fmt.Errorf("labelSelector: has more than %d requirements", mostRequirements)
	case q.Limit < 0 || q.Limit > mostGroups:
		return fmt.Errorf("limit: must be at most %d", mostGroups)
	}
	for i, grouping := range q.By {
		if err := grouping.check(); err != nil {
			return fmt.Errorf("by: %w", err)
		}
		if slices.Contains(q.By[:i], grouping) {
			return fmt.Errorf("by: has %s twice", grouping)
		}
	}
	for _, requirement := range q.Labels {
		if err := checkUsageLabel(requirement.Key()); err != nil {
			return fmt.Errorf("labelSelector: %w", err)
		}
	}
	return nil
}

// UsageSums are what a store has for a query.
type UsageSums struct {
	// Sums has one more than MostUsageSums if there are too many.
	Sums []UsageSum
	// CompleteSince is when an upgrade began to keep usage, until a rebuild has added what came before.
	CompleteSince time.Time
}

// UsageSum adds up the entries of one group and one fate, in the units of history.Amounts.
type UsageSum struct {
	Keys                   []string
	Fate                   history.Fate
	Steps, Estimated       int64
	Time, CPU, Memory, GPU float64
}
