package spec

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

const (
	// AnnotationEvent set to EventRunEnded has a binding offered the ends of its namespace's runs, and no posted event.
	AnnotationEvent = "wakeline.io/event"
	// EventRunEnded is also the discriminator of such an event.
	EventRunEnded = "run-ended"

	// AnnotationWaitFor names the crons, with commas between them, whose runs each tick of a cron waits for.
	AnnotationWaitFor = "wakeline.io/wait-for"
	// AnnotationWaitTimeout is for how long.
	AnnotationWaitTimeout = "wakeline.io/wait-timeout"

	maxAwaitedCrons = 20
)

// FollowsRuns reports whether a binding with this header asks for the ends of runs.
func (h Header) FollowsRuns() bool { return h.Metadata.Annotations[AnnotationEvent] == EventRunEnded }

// RunEndFields are those of the payload of a run's end.
var RunEndFields = []string{
	"name", "uid", "phase", "message", "cause", "failedStep", "labels", "annotations", "parameters", "outputs",
	"startedAt", "finishedAt", "retries",
}

// validateEventKind refuses what a run's end never has, since a selector that read it would silently match nothing.
func (b *WorkflowEventBinding) validateEventKind() (faults Faults) {
	if value, set := b.Metadata.Annotations[AnnotationEvent]; set && value != EventRunEnded {
		faults.add(annotationPath(AnnotationEvent), "%q must be %s", expression.Abbreviate(value), EventRunEnded)
	}
	if !b.FollowsRuns() {
		var unasked warnings
		if strings.Contains(b.Spec.Event.Selector, EventRunEnded) {
			unasked.add(field.NewPath("spec", "event", "selector"), "sees only posted events; for the ends of runs, "+
				"give the binding the annotation %s: %s", AnnotationEvent, EventRunEnded)
		}
		return append(faults, unasked...)
	}
	b.eachExpression(func(path *field.Path, source string) {
		for _, name := range expression.VariablesOf(source) {
			switch steps := strings.Split(name, "."); {
			case steps[0] == "metadata":
				faults.add(path, "a run's end has no headers; its labels are in payload.labels")
			case steps[0] == "payload" && len(steps) > 1 && !slices.Contains(RunEndFields, steps[1]):
				faults.add(path, "the payload of a run's end has no %q, only %s",
					expression.Abbreviate(steps[1]), strings.Join(RunEndFields, ", "))
			}
		}
	})
	return faults
}

func (b *WorkflowEventBinding) eachExpression(visit func(path *field.Path, source string)) {
	visit(field.NewPath("spec", "event", "selector"), b.Spec.Event.Selector)
	submit := b.Spec.Submit
	if submit == nil {
		return
	}
	path := field.NewPath("spec", "submit", "metadata")
	visit(path.Child("name"), submit.Metadata.Name)
	visit(path.Child("generateName"), submit.Metadata.GenerateName)
	visitAll := func(path *field.Path, sources map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(sources)) {
			visit(path.Key(key), sources[key])
		}
	}
	visitAll(path.Child("labels"), submit.Metadata.Labels)
	visitAll(path.Child("annotations"), submit.Metadata.Annotations)
	for i, argument := range submit.Arguments.Parameters {
		if from := argument.ValueFrom; from != nil {
			visit(field.NewPath("spec", "submit", "arguments", "parameters").Index(i).Child("valueFrom", "event"), from.Event)
		}
	}
}

// AwaitedCrons are the names of those that its ticks wait for, in order and each once.
func (c *CronWorkflow) AwaitedCrons() (names []string) {
	for name := range strings.SplitSeq(c.Metadata.Annotations[AnnotationWaitFor], ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// WaitTimeout is 0 unless it is set.
func (c *CronWorkflow) WaitTimeout() time.Duration {
	timeout, _ := time.ParseDuration(c.Metadata.Annotations[AnnotationWaitTimeout]) // It was valid when it was stored.
	return max(0, timeout)
}

func (c *CronWorkflow) validateWaiting() (faults Faults) {
	names, path := c.AwaitedCrons(), annotationPath(AnnotationWaitFor)
	if len(names) > maxAwaitedCrons {
		faults.add(path, "can name at most %d crons", maxAwaitedCrons)
	}
	for _, name := range names {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			faults.add(path, "%q is not the name of a cron in this namespace; put commas between names", expression.Abbreviate(name))
		} else if name == c.Metadata.Name {
			faults.add(path, "a cron cannot wait for itself; concurrencyPolicy keeps its runs apart")
		}
	}
	timeout, isSet := c.Metadata.Annotations[AnnotationWaitTimeout]
	var idle warnings
	switch path := annotationPath(AnnotationWaitTimeout); {
	case isSet && c.WaitTimeout() == 0:
		faults.add(path, "%q is not a duration above zero, such as 90m or 6h", expression.Abbreviate(timeout))
	case isSet && len(names) == 0:
		idle.add(path, "does nothing without %s", AnnotationWaitFor)
	}
	return append(faults, idle...)
}

// checkDependencies refuses these annotations on a kind that would not heed them.
func checkDependencies(faults *Faults, annotations map[string]string, kind events.Kind) {
	for _, each := range []struct {
		key  string
		kind events.Kind
	}{{AnnotationEvent, events.KindBinding}, {AnnotationWaitFor, events.KindCron}, {AnnotationWaitTimeout, events.KindCron}} {
		if _, isSet := annotations[each.key]; isSet && each.kind != kind {
			faults.add(annotationPath(each.key), "is only for a %s", each.kind)
		}
	}
}

func annotationPath(key string) *field.Path { return field.NewPath("metadata", "annotations").Key(key) }
