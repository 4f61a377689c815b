package spec

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // A schedule must not depend on the zones that an image happens to have.

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// AnnotationCatchUp set to "true" makes a cron run every tick that it missed, in order.
const AnnotationCatchUp = "wakeline.io/catch-up"

// CronWorkflow submits a workflow on a schedule.
type CronWorkflow struct {
	Header
	Spec   CronSpec    `json:"spec"`
	Status ServerOwned `json:"status,omitzero"`
}

// CronSpec says when a cron runs, and what.
type CronSpec struct {
	Schedules                  []string           `json:"schedules"`
	Timezone                   string             `json:"timezone,omitempty"`
	ConcurrencyPolicy          string             `json:"concurrencyPolicy,omitempty"`
	StartingDeadlineSeconds    *int64             `json:"startingDeadlineSeconds,omitempty"`
	SuccessfulJobsHistoryLimit *int32             `json:"successfulJobsHistoryLimit,omitempty"`
	FailedJobsHistoryLimit     *int32             `json:"failedJobsHistoryLimit,omitempty"`
	Suspend                    bool               `json:"suspend,omitempty"`
	When                       string             `json:"when,omitempty"`
	StopStrategy               *StopStrategy      `json:"stopStrategy,omitempty"`
	WorkflowMetadata           *metav1.ObjectMeta `json:"workflowMetadata,omitempty"`
	WorkflowSpec               WorkflowSpec       `json:"workflowSpec"`
}

// StopStrategy ends a cron once its expression is true.
type StopStrategy struct {
	Expression string `json:"expression"`
}

// The values of CronSpec.ConcurrencyPolicy.
const (
	ConcurrencyAllow   = "Allow"
	ConcurrencyForbid  = "Forbid"
	ConcurrencyReplace = "Replace"
)

// HistoryLimit is how many of the runs that succeeded, or of the others, are kept.
func (s *CronSpec) HistoryLimit(succeeded bool) int32 {
	limit, usual := s.FailedJobsHistoryLimit, int32(1)
	if succeeded {
		limit, usual = s.SuccessfulJobsHistoryLimit, 3
	}
	if limit == nil || *limit < 0 {
		return usual
	}
	return *limit
}

// ParseSchedule reads one schedule in the cron's time zone, which is UTC unless it says otherwise.
func (s *CronSpec) ParseSchedule(text string) (cron.Schedule, error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "TZ=") && !strings.HasPrefix(text, "CRON_TZ=") {
		text = "CRON_TZ=" + s.Timezone + " " + text
	} else if !strings.Contains(text, " ") {
		return nil, errors.New("a time zone is not a schedule")
	}
	if schedule, known := parsedSchedules.Get(text); known {
		return schedule, nil
	}
	schedule, err := cron.ParseStandard(text)
	if err == nil {
		parsedSchedules.Add(text, schedule)
	}
	return schedule, err
}

// Parsing loads the time zone, which costs far more than finding a tick.
var parsedSchedules, _ = lru.New[string, cron.Schedule](4096)

// ValidateCron gives every fault of a CronWorkflow.
func ValidateCron(manifest *CronWorkflow, library Library) Faults {
	faults := validateHeader(manifest.Header, events.KindCron)
	if value, set := manifest.Metadata.Annotations[AnnotationCatchUp]; set && value != "true" && value != "false" {
		faults.addChoice(field.NewPath("metadata", "annotations").Key(AnnotationCatchUp), value, "true", "false")
	}
	faults = append(faults, manifest.validateWaiting()...)
	s, path := &manifest.Spec, field.NewPath("spec")
	faults = append(faults, s.validateSchedules(path)...)
	faults.addChoice(path.Child("concurrencyPolicy"), s.ConcurrencyPolicy, ConcurrencyAllow, ConcurrencyForbid,
		ConcurrencyReplace)
	atLeast(&faults, path.Child("startingDeadlineSeconds"), s.StartingDeadlineSeconds, 0)
	var negative Faults
	atLeast(&negative, path.Child("successfulJobsHistoryLimit"), s.SuccessfulJobsHistoryLimit, 0)
	atLeast(&negative, path.Child("failedJobsHistoryLimit"), s.FailedJobsHistoryLimit, 0)
	var limits warnings
	limits.addAll(negative, "the default limit applies")
	faults = append(faults, limits...)
	if s.StopStrategy != nil {
		faults.addError(path.Child("stopStrategy", "expression"), expression.Check(s.StopStrategy.Expression))
	}
	faults.addWhen(path.Child("when"), s.When)
	if s.WorkflowMetadata != nil {
		faults = append(faults, validateMetadata(s.WorkflowMetadata, path.Child("workflowMetadata"))...)
		ofRuns := Metadata{Labels: s.WorkflowMetadata.Labels, Annotations: s.WorkflowMetadata.Annotations}
		checkDeadlines(&faults, ofRuns, path.Child("workflowMetadata"), AnnotationFinishWithin)
		var idle warnings
		warnOfIdle(&idle, s.WorkflowMetadata, path.Child("workflowMetadata"),
			"a run takes only labels, annotations and finalizers from it", "ownerReferences")
		faults = append(faults, idle...)
	}
	return append(faults, validateSpec(&s.WorkflowSpec, path.Child("workflowSpec"), library, toRun)...).capped()
}

func (s *CronSpec) validateSchedules(path *field.Path) (faults Faults) {
	if _, err := time.LoadLocation(s.Timezone); err != nil || s.Timezone == "Local" {
		faults.add(path.Child("timezone"), "%q is not a time zone such as Europe/Paris", s.Timezone)
		return faults
	}
	// Metaflow leaves a cron so when its flow no longer has a schedule.
	if len(s.Schedules) == 0 && !s.Suspend {
		faults.add(path.Child("schedules"), "needs at least one schedule")
	}
	// The parser looks five years ahead, and these hold two leap days.
	probe := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	var never warnings
	for i, text := range s.Schedules {
		at := path.Child("schedules").Index(i)
		schedule, err := s.ParseSchedule(text)
		faults.addError(at, err)
		if err == nil && schedule.Next(probe).IsZero() {
			never.add(at, "%q names no day that exists, so it starts no run", expression.Abbreviate(text))
		}
	}
	return append(faults, never...)
}
