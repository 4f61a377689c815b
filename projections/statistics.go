package projections

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Window is a stretch of time in Count equal buckets. Workflows fall into it by when they were submitted.
type Window struct {
	// Namespace is empty for all, or for those Among.
	Namespace string
	Among     []string
	From      time.Time
	Step      time.Duration
	Count     int
}

// WindowUntil has its buckets on round times, so that they stay put from one request to the next. The last one holds now.
func WindowUntil(now time.Time, step time.Duration, count int) Window {
	return Window{From: now.Truncate(step).Add(-step * time.Duration(count-1)), Step: step, Count: count}
}

// Bucket counts workflows, live or removed.
type Bucket struct {
	From                          time.Time
	Succeeded, Failed, Unfinished int
	// Median and Slow, the 95th percentile, are from submission to end, over a sample of those that succeeded.
	Median, Slow time.Duration
}

// Total counts all.
func (b Bucket) Total() int { return b.Succeeded + b.Failed + b.Unfinished }

// FailureRate is from 0 to 1, among those that have ended.
func (b Bucket) FailureRate() float64 {
	return float64(b.Failed) / float64(max(1, b.Failed+b.Succeeded))
}

// SumOf adds buckets up. Its Median is the median of theirs, by weight.
func SumOf(buckets []Bucket) (sum Bucket) {
	for _, b := range buckets {
		sum.Succeeded, sum.Failed, sum.Unfinished = sum.Succeeded+b.Succeeded, sum.Failed+b.Failed, sum.Unfinished+b.Unfinished
	}
	passed := 0
	for _, b := range slices.SortedFunc(slices.Values(buckets), func(a, b Bucket) int { return cmp.Compare(a.Median, b.Median) }) {
		if 2*passed < sum.Succeeded && b.Succeeded > 0 {
			sum.Median, passed = b.Median, passed+b.Succeeded
		}
	}
	return sum
}

// Failure is why one workflow failed. Step is the node's name without the workflow's, a loop's item or an attempt.
type Failure struct {
	Stream        events.Stream
	At            time.Time
	Step, Message string
}

// longestFailure bounds the message of a step in a Failure.
const longestFailure = 300

// FailureOf takes the workflow's own message if no step has failed it, as after a stop.
func FailureOf(listing Listing, step events.FailedStep) Failure {
	var summary Summary
	_ = json.Unmarshal(listing.Status, &summary) // The step may still say why.
	failure := Failure{Stream: listing.Stream, At: listing.FinishedAt, Message: summary.Message}
	if step.Node != "" {
		failure.Step = withoutBrackets(strings.TrimPrefix(step.Node, listing.Stream.Name))
		failure.Message = fmt.Sprintf("%.*s", longestFailure, cmp.Or(step.Message, summary.Message))
	}
	return failure
}

// CommonFailure is a step and a message that Count workflows have failed with.
type CommonFailure struct {
	Step, Message string
	Count         int
	Latest        Failure
}

// CommonFailures groups failures that differ only in the workflow's name. The commonest come first.
func CommonFailures(failures []Failure, limit int) []CommonFailure {
	var common []CommonFailure
	places := map[[2]string]int{}
	for _, failure := range failures {
		key := [2]string{failure.Step, strings.ReplaceAll(failure.Message, failure.Stream.Name, "…")}
		if _, known := places[key]; !known {
			places[key], common = len(common), append(common, CommonFailure{
				Step: key[0], Message: key[1], Latest: failure,
			})
		}
		group := &common[places[key]]
		group.Count++
		if failure.At.After(group.Latest.At) {
			group.Latest = failure
		}
	}
	slices.SortStableFunc(common, func(a, b CommonFailure) int { return cmp.Or(b.Count-a.Count, b.Latest.At.Compare(a.Latest.At)) })
	return common[:min(limit, len(common))]
}

func withoutBrackets(name string) string {
	depth := 0
	return strings.TrimPrefix(strings.Map(func(r rune) rune {
		switch {
		case r == '(' || r == '[':
			depth++
		case r == ')' || r == ']':
			depth = max(0, depth-1)
		case depth == 0:
			return r
		}
		return -1
	}, name), ".")
}
