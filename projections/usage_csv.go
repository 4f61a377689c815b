package projections

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// CSV has a row for each group and one for the rest, but none for the total, so that a column can be summed.
func (r UsageReport) CSV() []byte {
	var header []string
	for _, grouping := range r.By {
		header = append(header, asCellText(string(grouping)))
	}
	for _, part := range []string{"", "failed_", "retried_"} {
		for _, name := range r.priced("steps", "step_hours", "cpu_hours", "memory_gib_hours", "gpu_hours", "cost") {
			header = append(header, part+name)
		}
	}
	rows := [][]string{r.priced(append(header, "failed_share", "retried_share", "currency")...)}
	for _, group := range r.Groups {
		rows = append(rows, r.rowOf(group))
	}
	if r.Rest != nil {
		rows = append(rows, r.rowOf(r.RestAsGroup()))
	}
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll(rows) // A buffer takes everything.
	return text.Bytes()
}

// RestAsGroup is for a report that has a Rest.
func (r UsageReport) RestAsGroup() UsageGroup {
	return UsageGroup{Keys: slices.Repeat([]string{fmt.Sprintf("(%d more)", r.MoreGroups)}, len(r.By)), Usage: *r.Rest}
}

// priced leaves out the last cell, unless there are prices.
func (r UsageReport) priced(cells ...string) []string {
	if r.Prices == nil {
		return cells[:len(cells)-1]
	}
	return cells
}

func (r UsageReport) rowOf(group UsageGroup) (row []string) {
	for _, key := range group.Keys {
		row = append(row, asCellText(key))
	}
	for _, part := range []Spent{group.Spent, group.Failed, group.Retried} {
		row = append(row, r.priced(strconv.FormatInt(part.Steps, 10), asCellNumber(part.StepHours),
			asCellNumber(part.CPUHours), asCellNumber(part.MemoryGiBHours), asCellNumber(part.GPUHours), asCellNumber(part.Cost))...)
	}
	row = append(row, asCellNumber(group.FailedShare), asCellNumber(group.RetriedShare))
	if r.Prices != nil {
		row = append(row, r.Prices.Currency)
	}
	return row
}

// formulaStart also matches after what a spreadsheet with other settings takes for the end of a cell.
var formulaStart = regexp.MustCompile(`(^|[;,\t\r\n])([\s"]*[=+\-@＝＋－＠])`)

// asCellText puts an apostrophe before what a spreadsheet would run.
func asCellText(text string) string { return formulaStart.ReplaceAllString(text, "$1'$2") }

func asCellNumber(amount float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(amount, 'f', 12, 64), "0"), ".")
}
