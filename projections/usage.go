package projections

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wakeline/wakeline/domain/history"
)

// UsageReport is what workflows have requested in a period.
type UsageReport struct {
	Since time.Time  `json:"since"`
	Until time.Time  `json:"until"`
	By    []Grouping `json:"by"`
	// Groups are the largest, in the order of time if By has one and otherwise of size.
	Groups []UsageGroup `json:"groups"`
	// Rest adds up the MoreGroups that are beyond the limit.
	MoreGroups int    `json:"moreGroups,omitempty"`
	Rest       *Usage `json:"rest,omitempty"`
	Total      Usage  `json:"total"`
	// Prices is nil, and every cost 0, unless the operator has given some.
	Prices *Prices `json:"prices,omitempty"`
	// Warnings say what the figures lack.
	Warnings []string `json:"warnings,omitempty"`
}

// UsageGroup has a key for each grouping, which is empty for workflows that have no such label, template or cron.
type UsageGroup struct {
	Keys []string `json:"keys"`
	Usage
}

// Usage is all that some steps have requested, with the parts of it that came to nothing.
type Usage struct {
	Spent
	// Failed is of the steps that failed and were not run again. Retried is of those that a retry has replaced.
	Failed  Spent `json:"failed"`
	Retried Spent `json:"retried"`
	// The shares are from 0 to 1, of the first that is not zero of the cost, the CPU hours and the step hours.
	FailedShare  float64 `json:"failedShare"`
	RetriedShare float64 `json:"retriedShare"`
}

// Spent is requests times the hours for which they were held.
type Spent struct {
	Steps int64 `json:"steps"`
	// EstimatedSteps are those whose figures come from Argo's resourcesDuration.
	EstimatedSteps int64   `json:"estimatedSteps,omitempty"`
	StepHours      float64 `json:"stepHours"`
	CPUHours       float64 `json:"cpuHours"`
	MemoryGiBHours float64 `json:"memoryGiBHours"`
	GPUHours       float64 `json:"gpuHours"`
	Cost           float64 `json:"cost"`
}

func (s *Spent) add(more Spent) {
	s.Steps += more.Steps
	s.EstimatedSteps += more.EstimatedSteps
	s.StepHours += more.StepHours
	s.CPUHours += more.CPUHours
	s.MemoryGiBHours += more.MemoryGiBHours
	s.GPUHours += more.GPUHours
	s.Cost += more.Cost
}

// ShareOf is by the same measure as a Usage's shares.
func (s Spent) ShareOf(whole Spent) float64 {
	switch {
	case whole.Cost > 0:
		return s.Cost / whole.Cost
	case whole.CPUHours > 0:
		return s.CPUHours / whole.CPUHours
	case whole.StepHours > 0:
		return s.StepHours / whole.StepHours
	}
	return 0
}

func (u *Usage) add(more Usage) {
	u.Spent.add(more.Spent)
	u.Failed.add(more.Failed)
	u.Retried.add(more.Retried)
	u.FailedShare, u.RetriedShare = u.Failed.ShareOf(u.Spent), u.Retried.ShareOf(u.Spent)
}

func usageOf(sum UsageSum, prices *Prices) Usage {
	const hour = float64(time.Hour / time.Millisecond)
	u := Usage{Spent: Spent{
		Steps: sum.Steps, EstimatedSteps: sum.Estimated, StepHours: sum.Time / hour,
		CPUHours: sum.CPU / (1000 * hour), MemoryGiBHours: sum.Memory / (1024 * hour), GPUHours: sum.GPU / hour,
	}}
	u.Cost = prices.of(u.Spent)
	switch sum.Fate {
	case history.FateFailed:
		u.Failed = u.Spent
	case history.FateRetried:
		u.Retried = u.Spent
	}
	return u
}

// UsageReportOf takes a query that has been completed.
func UsageReportOf(query UsageQuery, found UsageSums, prices *Prices) UsageReport {
	report := UsageReport{Since: query.Since, Until: query.Until, By: query.By, Prices: prices, Groups: []UsageGroup{}}
	groups := groupsOf(found.Sums, prices)
	for i, group := range groups {
		report.Total.add(group.Usage)
		if i < query.Limit {
			report.Groups = append(report.Groups, *group)
			continue
		}
		report.MoreGroups, report.Rest = report.MoreGroups+1, cmp.Or(report.Rest, &Usage{})
		report.Rest.add(group.Usage)
	}
	if at := slices.IndexFunc(query.By, Grouping.IsTime); at >= 0 {
		slices.SortStableFunc(report.Groups, func(a, b UsageGroup) int { return cmp.Compare(a.Keys[at], b.Keys[at]) })
	}
	if query.Since.Before(found.CompleteSince) {
		report.Warnings = append(report.Warnings, fmt.Sprintf(
			"steps from before the upgrade at %s are missing until the operator runs `wakeline rebuild`",
			found.CompleteSince.UTC().Format(time.RFC3339)))
	}
	if estimated := report.Total.EstimatedSteps; estimated > 0 {
		report.Warnings = append(report.Warnings, fmt.Sprintf(
			"%d of the steps have no requests on record, and are estimated from their resourcesDuration", estimated))
	}
	return report
}

// groupsOf gives the largest first. The sums are added in one order, so that equal ones give equal answers.
func groupsOf(sums []UsageSum, prices *Prices) []*UsageGroup {
	byKeys := map[string]*UsageGroup{}
	for _, fate := range []history.Fate{history.FateKept, history.FateFailed, history.FateRetried} {
		for _, sum := range sums {
			if sum.Fate != fate {
				continue
			}
			key := strings.Join(sum.Keys, "\x00")
			if byKeys[key] == nil {
				byKeys[key] = &UsageGroup{Keys: sum.Keys}
			}
			byKeys[key].add(usageOf(sum, prices))
		}
	}
	return slices.SortedFunc(maps.Values(byKeys), func(a, b *UsageGroup) int {
		return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.CPUHours, a.CPUHours),
			cmp.Compare(b.StepHours, a.StepHours), slices.Compare(a.Keys, b.Keys))
	})
}

// AmountText writes hours or money for people: with two decimals, or as many as a small amount needs to show.
func AmountText(amount float64) string {
	switch {
	case amount <= 0:
		return "0"
	case amount >= 0.1:
		return humanize.FormatFloat("#,###.##", amount)
	}
	return strconv.FormatFloat(amount, 'f', 1-int(math.Floor(math.Log10(amount))), 64)
}

// ShareText writes a share as a percentage.
func ShareText(share float64) string {
	if share > 0 && share < 0.001 {
		return "<0.1%"
	}
	return strconv.FormatFloat(math.Round(1000*share)/10, 'f', -1, 64) + "%"
}
