package spec

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// The deadlines that warn. A run that misses one is late, and goes on.
const (
	// AnnotationFinishWithin is a duration, from a run's submission or its scheduled time.
	AnnotationFinishWithin = deadlinePrefix + "-within"
	// AnnotationFinishBy is a time of day, in a cron's zone.
	AnnotationFinishBy = deadlinePrefix + "-by"

	deadlinePrefix = "wakeline.io/finish"
)

// The labels that a workflow's listing gets from its history. A manifest cannot set them.
const (
	// LabelLate is on a workflow that has missed its due time, with the value LateUnfinished or LateFinished.
	LabelLate      = "wakeline.io/late"
	LateUnfinished = "unfinished"
	LateFinished   = "finished"
	// LabelAwaits is on a workflow while a Suspend node waits for a person, with the value AwaitsApproval.
	LabelAwaits    = "wakeline.io/awaits"
	AwaitsApproval = "approval"
)

// ParseFinishWithin reads the value of AnnotationFinishWithin.
func ParseFinishWithin(text string) (time.Duration, error) {
	within, err := ParseDuration(text)
	if err != nil || within < time.Second {
		return 0, errors.New("is not a duration of a second or more, such as 90s, 45m, 2h30m or 48h")
	}
	return within.Truncate(time.Microsecond), nil
}

// DueWithin is the due time that a value of AnnotationFinishWithin gives. It is zero for one that is not valid.
func DueWithin(from time.Time, text string) events.Due {
	within, err := ParseFinishWithin(text)
	if err != nil {
		return events.Due{}
	}
	return events.Due{At: from.Add(within).UTC(), Rule: "finish-within: " + text}
}

var timeOfDay = regexp.MustCompile(`^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?$`)

// ParseFinishBy reads the value of AnnotationFinishBy, as what a clock shows since midnight.
func ParseFinishBy(text string) (time.Duration, error) {
	parts := timeOfDay.FindStringSubmatch(text)
	if parts == nil {
		return 0, errors.New(`is not a time of day from "00:00" to "23:59"; its zone is spec.timezone`)
	}
	var shown time.Duration
	for i, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
		count, _ := strconv.Atoi(parts[i+1]) // Seconds that are left out give 0.
		shown += time.Duration(count) * unit
	}
	return shown, nil
}

// FinishWithin is the value that holds for the cron's ticks, from any of the places that can give a run annotations.
func (c *CronWorkflow) FinishWithin() string {
	within := c.Metadata.Annotations[AnnotationFinishWithin]
	if meta := c.Spec.WorkflowMetadata; meta != nil {
		within = cmp.Or(within, meta.Annotations[AnnotationFinishWithin])
	}
	if meta := c.Spec.WorkflowSpec.WorkflowMetadata; meta != nil {
		within = cmp.Or(within, meta.Annotations[AnnotationFinishWithin])
	}
	return within
}

// HasDeadline reports whether the cron's ticks can be late.
func (c *CronWorkflow) HasDeadline() bool {
	return c.FinishWithin() != "" || c.Metadata.Annotations[AnnotationFinishBy] != ""
}

// FinishWithinOf is the annotation of the stored template that a spec runs, if it runs one.
func (p Pins) FinishWithinOf(s *WorkflowSpec) string {
	for _, pinned := range p.Pinned {
		origin := events.Origin{Kind: pinned.Kind, Name: pinned.Name}
		if s.WorkflowTemplateRef != nil && s.WorkflowTemplateRef.Origin() == origin {
			return pinned.FinishWithin
		}
	}
	return ""
}

// deadlinesOf are the annotations that mean something in the metadata of an object of that kind.
func deadlinesOf(kind events.Kind) []string {
	switch kind {
	case events.KindCron:
		return []string{AnnotationFinishWithin, AnnotationFinishBy}
	case events.KindWorkflow, events.KindTemplate, events.KindClusterTemplate:
		return []string{AnnotationFinishWithin}
	default:
		return nil
	}
}

// deadlineRules say how each annotation is read, and where it belongs.
var deadlineRules = map[string]struct {
	parse   func(string) (time.Duration, error)
	belongs string
}{
	AnnotationFinishWithin: {ParseFinishWithin, "a Workflow, a WorkflowTemplate or a CronWorkflow"},
	AnnotationFinishBy:     {ParseFinishBy, "a CronWorkflow, which has a time zone"},
}

// checkDeadlines refuses, among the labels and annotations at a path, every deadline that would warn nobody.
func checkDeadlines(faults *Faults, meta Metadata, path *field.Path, heeded ...string) {
	for _, key := range deadlineKeys(meta.Labels) {
		faults.add(path.Child("labels").Key(key), "does nothing as a label; make it an annotation")
	}
	for _, key := range deadlineKeys(meta.Annotations) {
		at, value := path.Child("annotations").Key(key), meta.Annotations[key]
		switch rule, isKnown := deadlineRules[key]; {
		case !isKnown:
			faults.add(at, "is not one of %s, %s", AnnotationFinishWithin, AnnotationFinishBy)
		case !slices.Contains(heeded, key):
			faults.add(at, "does nothing here; it belongs in metadata.annotations of %s", rule.belongs)
		default:
			if _, err := rule.parse(value); err != nil {
				faults.add(at, "%q %v", expression.Abbreviate(value), err)
			}
		}
	}
}

func deadlineKeys(values map[string]string) (keys []string) {
	for key := range values {
		if strings.HasPrefix(key, deadlinePrefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
