package workflow

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A parameter is read only from a ConfigMap that carries this label: Wakeline's rights are not the submitter's.
const (
	labelConfigMapType = "workflows.argoproj.io/configmap-type"
	typeParameter      = "Parameter"
)

// errWaiting says that a node cannot start yet, and that what it waits for will wake it.
var errWaiting = errors.New("waiting")

func isWaiting(err error) bool { return errors.Is(err, errWaiting) }

// lookups are what Decide has asked of the outside, and the answers.
type lookups struct {
	open        queue[Effect]
	questions   map[Effect]question
	configMaps  map[events.ConfigMapQuestion]events.ConfigMapRead
	entrypoints map[string]pod.Entrypoint
	repository  *events.RepositoryRead
}

type question struct {
	configMap events.ConfigMapQuestion
	template  events.Origin
	waiters   []*Node
}

// asker is the step that a ConfigMap is read for. The zero value is the workflow itself.
type asker struct {
	owner *Node
	step  string
}

// asker is the step or the hook that a node stands for. An attempt's own lookups were its Retry node's.
func (n *Node) asker() asker {
	if n.call != nil {
		return asker{n.call.owner, n.call.Name}
	}
	return asker{n.Owner, n.Hook}
}

func newLookups() lookups {
	return lookups{
		questions: map[Effect]question{}, entrypoints: map[string]pod.Entrypoint{},
		configMaps: map[events.ConfigMapQuestion]events.ConfigMapRead{},
	}
}

func configMapEffect(q events.ConfigMapQuestion) Effect {
	return Effect{EffectReadConfigMap, fmt.Sprintf("%s/%s for %s.%s", q.Name, q.Key, q.Node, q.Step)}
}

func templateEffect(origin events.Origin) Effect {
	return Effect{EffectReadTemplate, string(origin.Kind) + "/" + origin.Name}
}

func (s *State) applyLookup(event events.Event) {
	switch e := event.(type) {
	case events.ConfigMapRequested:
		s.ask(configMapEffect(e.ConfigMapQuestion), question{configMap: e.ConfigMapQuestion}, e.Node)
	case events.TemplateRequested:
		s.ask(templateEffect(e.Origin), question{template: e.Origin}, e.Node)
	case events.ConfigMapRead:
		s.lookups.configMaps[e.ConfigMapQuestion] = e
		s.answer(configMapEffect(e.ConfigMapQuestion))
	case events.TemplateRead:
		if s.Program.Library[e.Origin] = nil; e.Pinned != nil {
			s.pin(*e.Pinned)
		}
		s.answer(templateEffect(e.Origin))
	case events.RepositoryRequested:
		s.ask(repositoryEffect, question{}, e.Node)
	case events.RepositoryRead:
		s.lookups.repository = &e
		s.answer(repositoryEffect)
	case events.EntrypointRead:
		s.lookups.entrypoints[e.Image] = pod.Entrypoint{Entrypoint: e.Entrypoint, Cmd: e.Cmd, User: e.User, Problem: e.Problem}
	}
}

func (s *State) ask(effect Effect, q question, waiter string) {
	q.waiters = s.lookups.questions[effect].waiters
	if n := s.Node(waiter); n != nil {
		q.waiters = append(q.waiters, n)
	}
	s.lookups.questions[effect] = q
	s.lookups.open.add(effect)
}

func (s *State) answer(effect Effect) {
	for _, waiter := range s.lookups.questions[effect].waiters {
		s.touch(waiter)
	}
	delete(s.lookups.questions, effect)
	s.lookups.open.remove(effect)
}

// readConfigMap gives the value or the default as it is written: whoever labels a ConfigMap for parameters is an author.
func (d *decision) readConfigMap(
	from *spec.ValueFrom, scope *expression.Scope, by asker,
) (written string, isDefault bool, err error) {
	ref, err := expression.RenderFields(scope, from.ConfigMapKeyRef, field.NewPath("configMapKeyRef"), expression.Strict)
	if err != nil {
		return "", false, err
	}
	q := events.ConfigMapQuestion{Step: by.step, Name: ref.Name, Key: ref.Key}
	if by.owner != nil {
		q.Node = by.owner.Name
	}
	switch read, answered := d.lookups.configMaps[q]; {
	case !answered:
		if !d.lookups.open.has(configMapEffect(q)) {
			d.Emit(events.ConfigMapRequested{ConfigMapQuestion: q})
		}
		return "", false, errWaiting
	case read.Missing && from.Default != nil:
		return *from.Default, true, nil
	case read.Missing && ref.Optional != nil && *ref.Optional:
		return "", false, nil
	case read.Problem != "":
		return "", false, errors.New(read.Problem)
	default:
		return read.Value, false, nil
	}
}

// Answer gives the event for what was found. found is nil if there is no such ConfigMap.
func (e ReadConfigMap) Answer(found *corev1.ConfigMap) events.ConfigMapRead {
	q := e.Question
	read := events.ConfigMapRead{ConfigMapQuestion: q, Missing: true}
	if found == nil || found.Labels[labelConfigMapType] != typeParameter {
		read.Problem = fmt.Sprintf("there is no ConfigMap %q with the label %s=%s", q.Name, labelConfigMapType, typeParameter)
	} else if value, has := found.Data[q.Key]; has {
		read.Value, read.Missing = value, false
	} else {
		read.Problem = fmt.Sprintf("ConfigMap %q has no key %q", q.Name, q.Key)
	}
	return read
}

// askIfNotLookedUp asks for a stored template that only now has a name, and passes any other error on.
func (d *decision) askIfNotLookedUp(err error, waiter *Node) error {
	unknown, mustAsk := errors.AsType[*spec.NotLookedUpError](err)
	if !mustAsk {
		return err
	}
	if !slices.Contains(d.lookups.questions[templateEffect(unknown.Origin)].waiters, waiter) {
		d.Emit(events.TemplateRequested{Node: waiter.Name, Origin: unknown.Origin})
	}
	return errWaiting
}
