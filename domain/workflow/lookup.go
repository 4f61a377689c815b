package workflow

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

// A parameter is read only from a ConfigMap that is labelled as of this type: Wakeline's rights are not the submitter's.
const typeParameter = "Parameter"

// errWaiting says that a node cannot start yet, and that what it waits for will wake it.
var errWaiting = errors.New("waiting")

func isWaiting(err error) bool { return errors.Is(err, errWaiting) }

// lookups are what Decide has asked of the outside, and the answers.
type lookups struct {
	run      *facts
	journal  *journal
	schedule *schedule
	scopes   *scopes

	open        ordered.Set[Effect]
	questions   map[Effect]question
	configMaps  map[events.ConfigMapQuestion]events.ConfigMapRead
	entrypoints map[string]pod.Entrypoint
	repository  *events.RepositoryRead
	plugins     *events.PluginsRead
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
		return asker{n.call.owner, n.call.step.Name}
	}
	return asker{n.Owner, n.Hook}
}

func configMapEffect(q events.ConfigMapQuestion) Effect {
	return Effect{EffectReadConfigMap, fmt.Sprintf("%s/%s for %s.%s", q.Name, q.Key, q.Node, q.Step)}
}

func templateEffect(origin events.Origin) Effect {
	return Effect{EffectReadTemplate, string(origin.Kind) + "/" + origin.Name}
}

func (lk *lookups) apply(event events.Event) {
	switch e := event.(type) {
	case events.ConfigMapRequested:
		lk.ask(configMapEffect(e.ConfigMapQuestion), question{configMap: e.ConfigMapQuestion}, e.Node)
	case events.TemplateRequested:
		lk.ask(templateEffect(e.Origin), question{template: e.Origin}, e.Node)
	case events.ConfigMapRead:
		lk.configMaps[e.ConfigMapQuestion] = e
		lk.answer(configMapEffect(e.ConfigMapQuestion))
	case events.TemplateRead:
		lk.answer(templateEffect(e.Origin))
	case events.RepositoryRequested:
		lk.ask(repositoryEffect, question{}, e.Node)
	case events.RepositoryRead:
		lk.repository = &e
		lk.answer(repositoryEffect)
	case events.PluginsRequested:
		lk.ask(pluginsEffect, question{}, e.Node)
	case events.PluginsRead:
		lk.plugins = &e
		lk.answer(pluginsEffect)
	case events.WorkflowRetried:
		lk.forgetAnswers(e)
	case events.EntrypointRead:
		lk.entrypoints[e.Image] = pod.Entrypoint{Entrypoint: e.Entrypoint, Cmd: e.Cmd, User: e.User, Problem: e.Problem}
	}
}

// forgetAnswers has a retried workflow read anew what it had missed, and what its parameters may change.
func (lk *lookups) forgetAnswers(retried events.WorkflowRetried) {
	clear(lk.questions)
	lk.plugins = nil
	maps.DeleteFunc(lk.configMaps, func(q events.ConfigMapQuestion, read events.ConfigMapRead) bool {
		return q.Node != "" || !readsParameters(read.Value)
	})
	if retried.AskRepository || lk.run.Repository.IsZero() {
		lk.repository = nil
	}
}

// forgetAnswersTo has steps that start anew read their ConfigMaps again.
func (lk *lookups) forgetAnswersTo(removed []*Node) {
	steps := map[[2]string]bool{}
	for _, n := range removed {
		if by := n.asker(); by.owner != nil {
			steps[[2]string{by.owner.Name, by.step}] = true
		}
	}
	maps.DeleteFunc(lk.configMaps, func(q events.ConfigMapQuestion, _ events.ConfigMapRead) bool {
		return steps[[2]string{q.Node, q.Step}]
	})
}

func (lk *lookups) ask(effect Effect, q question, waiter string) {
	q.waiters = lk.questions[effect].waiters
	if n := lk.run.Node(waiter); n != nil {
		q.waiters = append(q.waiters, n)
	}
	lk.questions[effect] = q
	lk.open.Add(effect)
}

func (lk *lookups) answer(effect Effect) {
	for _, waiter := range lk.questions[effect].waiters {
		lk.schedule.touch(waiter)
	}
	delete(lk.questions, effect)
	lk.open.Remove(effect)
}

// readConfigMap gives the value or the default as it is written: whoever labels a ConfigMap for parameters is an author.
func (lk *lookups) readConfigMap(
	from *spec.ValueFrom, scope *expression.Scope, by asker,
) (written string, isDefault bool, err error) {
	ref, err := renderStrictly(scope, from.ConfigMapKeyRef, field.NewPath("configMapKeyRef"))
	if err != nil {
		return "", false, err
	}
	q := events.ConfigMapQuestion{Step: by.step, Name: ref.Name, Key: ref.Key}
	if by.owner != nil {
		q.Node = by.owner.Name
	}
	switch read, answered := lk.configMaps[q]; {
	case !answered:
		if !lk.open.Has(configMapEffect(q)) {
			lk.journal.Emit(events.ConfigMapRequested{ConfigMapQuestion: q})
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
	if found == nil || found.Labels[spec.LabelConfigMapType] != typeParameter {
		read.Problem = fmt.Sprintf("there is no ConfigMap %q with the label %s=%s",
			q.Name, spec.LabelConfigMapType, typeParameter)
	} else if value, has := found.Data[q.Key]; has {
		read.Value, read.Missing = value, false
	} else {
		read.Problem = fmt.Sprintf("ConfigMap %q has no key %q", q.Name, q.Key)
	}
	return read
}

// askIfNotLookedUp asks for a stored template that only now has a name, and passes any other error on.
func (lk *lookups) askIfNotLookedUp(err error, waiter *Node) error {
	unknown, mustAsk := errors.AsType[*spec.NotLookedUpError](err)
	if !mustAsk {
		return err
	}
	if !slices.Contains(lk.questions[templateEffect(unknown.Origin)].waiters, waiter) {
		lk.journal.Emit(events.TemplateRequested{Node: waiter.Name, Origin: unknown.Origin})
	}
	return errWaiting
}

func (lk *lookups) closeAll() { lk.open = ordered.Set[Effect]{} }

// due gives those of a kind among the oldest open questions, so that all kinds share the limit.
func (lk *lookups) due(kind EffectKind, limit int) []string {
	var targets []string
	for effect := range lk.open.All() {
		if limit == 0 {
			break
		}
		limit--
		if effect.Kind == kind {
			targets = append(targets, effect.Target)
		}
	}
	return targets
}

func (lk *lookups) prepareRepository() (Action, error) {
	path := field.NewPath("spec", "artifactRepositoryRef")
	ref, err := renderStrictly(lk.scopes.ofArguments(), lk.run.Program.Spec.ArtifactRepositoryRef, path)
	return ReadRepository{Namespace: lk.run.Stream.Namespace, Ref: ref}, err
}

// awaitRepository asks once for each waiter. A nil waiter is the workflow itself.
func (lk *lookups) awaitRepository(waiter *Node) error {
	if lk.repository != nil {
		return nil
	}
	return lk.await(repositoryEffect, waiter, func(node string) events.Event { return events.RepositoryRequested{Node: node} })
}

// await records once for each waiter that it waits for what the whole workflow shares.
func (lk *lookups) await(effect Effect, waiter *Node, request func(node string) events.Event) error {
	asked, isOpen := lk.questions[effect]
	switch {
	case waiter != nil && !slices.Contains(asked.waiters, waiter):
		lk.journal.Emit(request(waiter.Name))
	case !isOpen:
		lk.journal.Emit(request(""))
	}
	return errWaiting
}

// awaitNamedRepository reads the repository before the start if the workflow names one, or it may want every log.
func (lk *lookups) awaitNamedRepository() error {
	named := lk.run.Program.Spec.ArtifactRepositoryRef != nil
	if !named && !lk.run.askRepository {
		return nil
	}
	if err := lk.awaitRepository(nil); err != nil || !named || lk.repository.Problem == "" {
		return err
	}
	return errors.New("spec.artifactRepositoryRef: " + lk.repository.Problem)
}
