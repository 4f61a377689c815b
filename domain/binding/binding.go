// Package binding works out the workflow that a WorkflowEventBinding makes of an event.
package binding

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
)

// Workflow gives nil if the binding does not select the event, or submits nothing. Its errors are spec.Faults.
func Workflow(binding *spec.WorkflowEventBinding, event Event, now time.Time, seed string) (*spec.Workflow, error) {
	e := evaluator{scope: &expression.Scope{Sources: []expression.Source{event.variables().Source}, Now: now, Seed: seed}}
	selected, err := e.scope.EvaluateBool(binding.Spec.Event.Selector)
	e.note("spec.event.selector", err)
	submit := binding.Spec.Submit
	if !selected || submit == nil {
		return nil, e.faults.Err()
	}
	workflow := spec.FromTemplate(submit.WorkflowTemplateRef.Origin())
	e.describe(&workflow.Metadata, submit.Metadata)
	workflow.Metadata.Namespace = event.namespace
	workflow.Metadata.Labels[spec.LabelBinding] = binding.Metadata.Name
	room := spec.MaxManifestBytes
	for _, argument := range submit.Arguments.Parameters {
		path := "spec.submit.arguments.parameters[" + argument.Name + "]"
		if argument.ValueFrom != nil {
			argument.Value, argument.ValueFrom = new(e.argument(path, argument.ValueFrom)), nil
		}
		room -= len(*argument.Value)
		if room < 0 {
			e.note(path, fmt.Errorf("the arguments are over %d MiB", spec.MaxManifestBytes>>20))
			break
		}
		workflow.Spec.Arguments.Parameters = append(workflow.Spec.Arguments.Parameters, argument)
	}
	if len(e.faults) > 0 {
		return nil, e.faults
	}
	return workflow, nil
}

type evaluator struct {
	scope  *expression.Scope
	faults spec.Faults
}

func (e *evaluator) note(path string, err error) {
	if err != nil {
		e.faults = append(e.faults, spec.Fault{Path: path, Message: expression.Abbreviate(err.Error())})
	}
}

func (e *evaluator) describe(meta *metav1.ObjectMeta, declared metav1.ObjectMeta) {
	const path = "spec.submit.metadata."
	if declared.GenerateName != "" {
		meta.GenerateName = e.text(path+"generateName", declared.GenerateName)
	}
	if declared.Name != "" {
		meta.Name = e.text(path+"name", declared.Name)
	}
	texts := func(group string, sources map[string]string) map[string]string {
		values := make(map[string]string, len(sources))
		for _, key := range slices.Sorted(maps.Keys(sources)) {
			values[key] = e.text(path+group+"["+key+"]", sources[key])
		}
		return values
	}
	meta.Labels, meta.Annotations = texts("labels", declared.Labels), texts("annotations", declared.Annotations)
}

func (e *evaluator) text(path, source string) string {
	value, err := e.scope.Evaluate(source)
	text, isText := value.(string)
	if err == nil && !isText {
		err = errors.New("it does not give text; string(...) makes text of a number")
	}
	e.note(path, err)
	return text
}

// argument gives text and times as they are, and anything else as JSON.
func (e *evaluator) argument(path string, from *spec.ValueFrom) string {
	value, err := e.scope.Evaluate(from.Event)
	if (err != nil || value == nil) && from.Default != nil {
		return *from.Default
	}
	if err != nil {
		e.note(path, err)
		return ""
	}
	text, err := expression.Format(value, expression.KeepHTML)
	e.note(path, err)
	return text
}

// FromEvent names the arguments whose text the sender chose. They are data, and must not be read for tags.
func FromEvent(binding *spec.WorkflowEventBinding) (names []string) {
	for _, argument := range binding.Spec.Submit.Arguments.Parameters {
		if argument.ValueFrom != nil {
			names = append(names, argument.Name)
		}
	}
	return names
}
