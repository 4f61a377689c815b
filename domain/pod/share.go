package pod

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// What holds for a pool unless its manifest or the operator says otherwise.
const (
	DefaultWorkerMaxAge = time.Hour
	defaultWorkerIdle   = time.Minute
	defaultMaxWorkers   = 32
	// An action mostly waits, so that one worker has room for many.
	actionCapacity, defaultMaxActionWorkers = 256, 1
)

// Workers is what the operator says about them.
type Workers struct {
	// Reuse, if set, is the scope of every step whose manifest names none.
	Reuse spec.ReuseScope
	// MaxAge is when a worker takes no more steps. Zero is DefaultWorkerMaxAge.
	MaxAge time.Duration
}

// Shared is a step as a worker runs it: what its pod has in common with others, and what is its own.
type Shared struct {
	Pool events.Pool
	// Owner is the pool's: the workflow, or a NamespaceOwner.
	Owner Owner
	Task  protocol.Task

	// shape is each worker's pod, but for its name and what its shim is told.
	shape        *corev1.Pod
	runsCommands bool
	idle         time.Duration
	settings     Settings
}

// MayShare reports whether Share is worth asking. It takes the template and the metadata as they are written.
func MayShare(template *spec.Template, podMetadata spec.Metadata, settings Settings) bool {
	return settings.Shim.CallbackURL != "" && reuseScope(template, podMetadata, settings).Shares()
}

func reuseScope(template *spec.Template, podMetadata spec.Metadata, settings Settings) spec.ReuseScope {
	usual := spec.ReuseNever
	if template.RunsAction() {
		usual = spec.ReuseWorkflow
	}
	return cmp.Or(template.AskedReuse(podMetadata), settings.Workers.Reuse, usual)
}

// Share gives nil for a step that needs a pod of its own, whose warning Build adds. Like Build, it gives
// *EntrypointNeededError if it would first like to know about an image.
func Share(r Request, settings Settings) (*Shared, error) {
	if !MayShare(r.Template, r.Workflow.PodMetadata, settings) {
		return nil, nil
	}
	a, err := declare(r, settings)
	if err != nil {
		return nil, err
	}
	reuse, err := a.reuse()
	if err != nil || a.needsOwnPod() != "" {
		return nil, err
	}
	var task protocol.Task
	if r.Template.RunsAction() {
		task, err = a.takeAction(r)
	} else {
		task, err = a.takeCommand()
	}
	if err != nil {
		return nil, err
	}
	return a.shared(task, reuse)
}

// reuse reads the annotations, whose tags are substituted by now, and fills in what they leave open.
func (a *assembly) reuse() (spec.Reuse, error) {
	reuse, faults := spec.ReadReuse(a.pod.Annotations, field.NewPath("metadata", "annotations"), false)
	reuse.Scope, reuse.Idle = a.reuseScope(), cmp.Or(reuse.Idle, defaultWorkerIdle)
	if a.written.RunsAction() {
		reuse.Max = cmp.Or(reuse.Max, defaultMaxActionWorkers)
	}
	reuse.Max = cmp.Or(reuse.Max, defaultMaxWorkers)
	return reuse, faults.Err()
}

// reuseScope is never wider than what selects the workflow's pods, or is deleted with the workflow.
func (a *assembly) reuseScope() spec.ReuseScope {
	scope := reuseScope(a.written, a.Workflow.PodMetadata, a.Settings)
	if scope == spec.ReuseNamespace && a.Guarded {
		return spec.ReuseWorkflow
	}
	return scope
}

// newTask takes from the pod what both kinds of task have.
func (a *assembly) newTask() (task protocol.Task, err error) {
	plan := wrapping{assembly: a, grace: GracePeriod(a.pod), inWorker: true}
	task.Instructions, err = plan.instructions(MainOf(a.spec))
	task.Instructions.MessageBytes = 0
	task.ActiveSeconds = int64(seconds(a.spec.ActiveDeadlineSeconds).Seconds())
	a.spec.ActiveDeadlineSeconds = nil
	return task, err
}

// takeAction leaves the pod its other variables, such as a proxy's: an action is no process that could be given its own.
func (a *assembly) takeAction(written Request) (protocol.Task, error) {
	task, err := a.newTask()
	if err != nil {
		return task, err
	}
	action, err := actionOf(written)
	if err != nil {
		return task, err
	}
	main := MainOf(a.spec)
	main.Env = slices.DeleteFunc(main.Env, func(variable corev1.EnvVar) bool {
		return strings.HasPrefix(variable.Name, ActionVariable)
	})
	sortSecrets(main.Env, actionSecretPrefix)
	task.Action, err = json.Marshal(action)
	return task, err
}

// takeCommand leaves the pod the variables that only the kubelet can read.
func (a *assembly) takeCommand() (protocol.Task, error) {
	main := MainOf(a.spec)
	if _, err := a.spellOutCommand(main, !a.hasOutputs()); err != nil {
		return protocol.Task{}, err
	}
	a.addArgoVariables(a.steps)
	task, err := a.newTask()
	if err != nil {
		return task, err
	}
	task.Instructions.Template = a.shownTemplate()
	task.Command = slices.Concat(main.Command, main.Args)
	if hasScript(a.Template) {
		task.Script = new(a.Template.Script.Source)
	}
	var kubelets []corev1.EnvVar
	for _, variable := range main.Env {
		if value, isKnown := a.valueOf(variable); isKnown {
			task.Variables = append(task.Variables, protocol.Variable{Name: variable.Name, Value: value})
		} else {
			kubelets = append(kubelets, variable)
		}
	}
	slices.SortStableFunc(kubelets, byName)
	main.Command, main.Args, main.Env = nil, nil, kubelets
	task.Inputs, err = a.planOf(a.Inputs)
	if err != nil {
		return task, fmt.Errorf("inputs.artifacts: %w", err)
	}
	task.Outputs, err = a.planOf(a.storedArtifacts())
	if err != nil {
		return task, fmt.Errorf("outputs.artifacts: %w", err)
	}
	return task, nil
}

// valueOf gives the value of a plain variable, or of one that reads metadata which a worker does not have.
func (a *assembly) valueOf(variable corev1.EnvVar) (value string, isKnown bool) {
	if variable.ValueFrom == nil {
		return variable.Value, true
	}
	value, isKnown = a.stepsOwnField(variable.ValueFrom.FieldRef)
	return verbatim(value)[0], isKnown
}

func (a *assembly) planOf(artifacts []events.Artifact) (json.RawMessage, error) {
	if len(artifacts) == 0 {
		return nil, nil
	}
	return json.Marshal(transfer.Plan{Owner: a.Owner.UID, Artifacts: artifacts})
}

func byName(a, b corev1.EnvVar) int { return strings.Compare(a.Name, b.Name) }

// sortSecrets puts the variables with that prefix first and in order, so that one set of Secrets is one pool.
func sortSecrets(variables []corev1.EnvVar, prefix string) {
	slices.SortStableFunc(variables, func(a, b corev1.EnvVar) int {
		switch isA, isB := strings.HasPrefix(a.Name, prefix), strings.HasPrefix(b.Name, prefix); {
		case isA && isB:
			return byName(a, b)
		case isA:
			return -1
		case isB:
			return 1
		}
		return 0
	})
}
