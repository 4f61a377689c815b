package simulation

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	// annotationMustSucceed marks a workflow in which nothing can go wrong by itself.
	annotationMustSucceed = "sim/must-succeed"
	libraryName           = "library"
	// afterRetry is that annotation's value for a workflow whose steps fail only until it has been retried.
	afterRetry = "after-retry"
)

// generator makes one spec. A benign one has no failing step and no deadline.
type generator struct {
	*world
	benign bool
	// flaky lets steps of a benign one fail in its first run.
	flaky bool
	// inHook keeps locks off steps and DAGs, whose order could otherwise deadlock.
	inHook    bool
	templates []spec.Template
}

func (w *world) generateSpec(depth int) (spec.WorkflowSpec, map[string]string) {
	g := &generator{world: w, benign: w.chance(0.5)}
	g.flaky = g.benign && w.chance(0.4)
	s := spec.WorkflowSpec{Entrypoint: g.template(depth)}
	s.Handlers = g.handlers("workflow", 0.2)
	s.Templates = g.templates
	s.Arguments.Parameters = []spec.Parameter{{Name: "library", Value: new(libraryName)}, {Name: modeName, Value: new(modes[0])}}
	if w.chance(0.1) {
		s.Arguments.Parameters = append(s.Arguments.Parameters, fromConfigMap("setting"))
	}
	if w.chance(0.25) {
		s.Parallelism = new(int64(1 + w.random.IntN(2)))
	}
	if w.chance(0.3) {
		s.PodDisruptionBudget = pick(w, &policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("50%"))},
			&policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt(1))})
	}
	if w.chance(0.4) {
		s.PodGC = &spec.PodGC{
			Strategy:            pick(w, spec.OnPodCompletion, spec.OnPodSuccess, spec.OnWorkflowCompletion, spec.OnWorkflowSuccess),
			DeleteDelayDuration: pick(w, "", "0s", "1m"),
		}
	}
	if w.chance(0.3) {
		s.TTLStrategy = &spec.TTLStrategy{SecondsAfterSuccess: new(pick[int32](w, 0, 10)), SecondsAfterCompletion: new(int32(600))}
	}
	if !g.benign && w.chance(0.15) {
		s.ActiveDeadlineSeconds = new(int64(w.random.IntN(30)))
	}
	if !g.benign && w.chance(0.03) {
		s.Arguments.Parameters = append(s.Arguments.Parameters, fromConfigMap("absent"))
		s.Arguments.Find("absent").ValueFrom.ConfigMapKeyRef.Key = "absent"
	}
	g.addSettings(&s)
	if g.flaky {
		return s, map[string]string{annotationMustSucceed: afterRetry}
	}
	return s, map[string]string{annotationMustSucceed: strconv.FormatBool(g.benign)}
}

func fromConfigMap(name string) spec.Parameter {
	ref := &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}, Key: "key"}
	return spec.Parameter{Name: name, ValueFrom: &spec.ValueFrom{ConfigMapKeyRef: ref}}
}

// template adds one, and gives its name.
func (g *generator) template(depth int) string {
	var t spec.Template
	switch {
	case depth == 0 && g.chance(0.08):
		t = g.suspendTemplate()
	case depth == 0 || g.chance(0.2):
		t = g.podTemplate()
		g.vary(&t)
	case g.chance(0.5):
		t.Steps = g.steps(depth)
	default:
		t.DAG = g.dag(depth)
	}
	calls := t.Steps != nil || t.DAG != nil
	g.addFeatures(&t, depth)
	if calls && g.chance(0.2) {
		t.Parallelism = new(int64(1))
	}
	if calls && g.chance(0.15) {
		t.FailFast = new(true)
	}
	if calls && g.chance(0.1) {
		t.RetryStrategy = g.retryStrategy(1)
	}
	t.Name = fmt.Sprint("t", len(g.templates))
	t.Inputs.Parameters = append(t.Inputs.Parameters, spec.Parameter{Name: "in", Default: new("")}, modeInput())
	g.templates = append(g.templates, t)
	return t.Name
}

func (g *generator) podTemplate() spec.Template {
	t := spec.Template{Container: &corev1.Container{Image: "work", Command: pick(g.world, []string{"work"}, nil)}}
	t.Metadata.Annotations = map[string]string{annotationSeconds: pick(g.world, "0", "0", "3", "20")}
	if g.chance(0.3) {
		t.Outputs.Parameters.Parameters = []spec.Parameter{{Name: "out", GlobalName: globalName, ValueFrom: &spec.ValueFrom{Path: "/out"}}}
	}
	if g.chance(0.1) {
		t.Metadata.Annotations[annotationSidecar] = "true"
	}
	if g.chance(0.1) {
		t.Inputs.Parameters = []spec.Parameter{fromConfigMap("setting")}
	}
	if g.chance(0.35) {
		t.RetryStrategy = g.retryStrategy(2)
		if t.RetryStrategy.Backoff == nil || t.RetryStrategy.Backoff.MaxDuration == "" {
			t.Metadata.Annotations[annotationFails] = "{{=retries == '0'}}"
		}
	}
	if g.flaky && g.chance(0.3) {
		t.Metadata.Annotations[annotationFlaky] = "true"
	}
	if !g.benign {
		switch g.random.IntN(10) {
		case 0, 1, 2:
			t.Metadata.Annotations[annotationFails] = "true"
		case 3:
			t.Timeout = "5s"
		case 4:
			t.PendingTimeout = "2s"
		}
	}
	return t
}

func (g *generator) retryStrategy(limit int) *spec.RetryStrategy {
	strategy := &spec.RetryStrategy{Limit: new(intstr.FromInt(limit)), RetryPolicy: pick(g.world, "", spec.RetryAlways)}
	if g.chance(0.6) {
		strategy.Backoff = &spec.Backoff{Duration: pick(g.world, "1", "20s"), Factor: new(intstr.FromInt(2))}
		if !g.benign && g.chance(0.3) {
			strategy.Backoff.MaxDuration = "25s"
		}
	}
	return strategy
}

// handlers are the hooks of the owner, which is "workflow" or a call's variable.
func (g *generator) handlers(owner string, probability float64) (handlers spec.Handlers) {
	if g.chance(probability) {
		outer := g.inHook
		g.inHook = true
		handlers.OnExit, g.inHook = g.template(pick(g.world, 0, 0, 0, 1)), outer
	}
	if g.chance(probability / 2) {
		hook := spec.Hook{Expression: owner + ".status == " + pick(g.world, "'Running'", "'Succeeded'", "'Failed'")}
		if g.chance(0.3) {
			hook.Expression = "float(workflow.duration) > 5"
		}
		hook.TemplateRef = (&spec.TemplateRef{Name: "{{workflow.parameters.library}}", Template: "shared"})
		if !g.benign && g.chance(0.2) {
			hook.Expression = "int(" + owner + ".status) > 0"
		}
		handlers.Hooks = map[string]spec.Hook{"watch": hook}
	}
	return handlers
}

// step may read the variables that are offered.
func (g *generator) step(name string, depth int, offered []string) spec.Step {
	step := spec.Step{Name: name, Handlers: g.handlers(map[byte]string{'s': "steps.", 'd': "tasks."}[name[0]]+name, 0.1)}
	if g.chance(0.15) {
		step.TemplateRef = &spec.TemplateRef{Name: pick(g.world, libraryName, "{{workflow.parameters.library}}"), Template: "shared"}
	} else {
		step.Template = g.template(g.random.IntN(depth))
	}
	switch g.random.IntN(12) {
	case 0:
		step.WithItems = []spec.Item{[]byte(`"a"`), []byte(`{"b":1}`)}
	case 1:
		step.WithSequence = &spec.Sequence{Count: new(intstr.FromInt(g.random.IntN(4)))}
	case 2:
		step.When = "a == b"
	case 3:
		if !g.benign {
			step.WithParam = "not a list"
		}
	case 4:
		step.WithParam = modeTag
	case 5:
		step.When = "{{=len(inputs.parameters.mode)}} > 5"
	}
	if len(offered) > 0 && g.chance(0.4) {
		step.Arguments.Parameters = []spec.Parameter{{Name: "in", Value: new("{{" + pick(g.world, offered...) + ".outputs.result}}")}}
	}
	step.Arguments.Parameters = append(step.Arguments.Parameters, spec.Parameter{Name: modeName, Value: new(modeTag)})
	if len(offered) > 0 && g.chance(0.3) {
		expression := pick(g.world, offered...) + "?.outputs?.artifacts?.file"
		step.Arguments.Artifacts = []spec.Artifact{{Name: "file", FromExpression: expression, Optional: true}}
	}
	return step
}

func (g *generator) steps(depth int) (groups [][]spec.Step) {
	var earlier []string
	for group := range 1 + g.random.IntN(2) {
		var steps []spec.Step
		for position := range 1 + g.random.IntN(2) {
			steps = append(steps, g.step(fmt.Sprintf("s%d%d", group, position), depth, earlier))
			if g.chance(0.2) {
				steps[position].ContinueOn = &spec.ContinueOn{Failed: true, Error: true}
			}
		}
		for _, step := range steps {
			earlier = append(earlier, "steps."+step.Name)
		}
		groups = append(groups, steps)
	}
	return groups
}

func (g *generator) dag(depth int) *spec.DAG {
	dag := &spec.DAG{}
	for i := range 1 + g.random.IntN(3) {
		var operands, offered []string
		for _, need := range dag.Tasks {
			if g.chance(0.5) {
				operands, offered = append(operands, need.Name+pick(g.world, "", "", "", ".Failed")), append(offered, "tasks."+need.Name)
			}
		}
		step := g.step(fmt.Sprint("d", i), depth, offered)
		dag.Tasks = append(dag.Tasks, spec.Task{Step: step, Depends: strings.Join(operands, pick(g.world, " && ", " || "))})
	}
	return dag
}

func (w *world) generateLibrary() *spec.WorkflowTemplate {
	shared := (&generator{world: w, benign: true}).podTemplate()
	shared.Name, shared.Inputs.Parameters = "shared", []spec.Parameter{{Name: "in", Default: new("")}, modeInput()}
	library := &spec.WorkflowTemplate{Spec: spec.WorkflowSpec{Templates: []spec.Template{shared}}}
	library.Metadata.Namespace, library.Metadata.Name = namespace, libraryName
	return library
}

// generateCron makes one whose schedules together tick every minute.
func (w *world) generateCron() *spec.CronWorkflow {
	cron := &spec.CronWorkflow{Spec: spec.CronSpec{
		Schedules:                  pick(w, []string{"* * * * *"}, []string{"*/2 * * * *", "1-59/2 * * * *", "*/3 * * * *"}),
		Timezone:                   pick(w, "", "Etc/GMT-1"),
		ConcurrencyPolicy:          pick(w, spec.ConcurrencyAllow, spec.ConcurrencyForbid, spec.ConcurrencyForbid, spec.ConcurrencyReplace),
		StartingDeadlineSeconds:    pick(w, nil, new(int64(0))),
		SuccessfulJobsHistoryLimit: new(pick[int32](w, 0, 1)),
		When:                       pick(w, "", "", "", "", "", "{{=cronworkflow.succeeded < 2}}", "{{=1 % cronworkflow.failed == 0}}"),
	}}
	cron.Metadata.Namespace, cron.Metadata.Name = namespace, "cron"
	cron.Metadata.Annotations = map[string]string{spec.AnnotationCatchUp: strconv.FormatBool(w.chance(0.3))}
	w.addDeadline(events.KindCron, cron.Metadata.Annotations)
	if w.chance(0.1) {
		cron.Spec.StopStrategy = &spec.StopStrategy{Expression: "cronworkflow.succeeded >= 1"}
	}
	cron.Spec.WorkflowSpec, _ = w.generateSpec(w.random.IntN(2))
	if annotations := cron.Spec.WorkflowSpec.Templates[0].Metadata.Annotations; annotations != nil && w.chance(0.3) {
		annotations[annotationSeconds] = "70"
	}
	return cron
}
