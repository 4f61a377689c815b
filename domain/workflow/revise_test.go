package workflow_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// finishPods ends every pod, and those that follow it. It gives the nodes, each with its first input.
func (d *driver) finishPods(fails func(*workflow.Node) bool) (ran []string) {
	for i := 0; i < len(d.state.Nodes); i++ {
		n := d.state.Nodes[i]
		if n.Pod == nil || n.Finished() {
			continue
		}
		said := n.ShortName()
		if len(n.Inputs) > 0 {
			said += "=" + n.Inputs[0].Value
		}
		ran = append(ran, said)
		code := "0"
		if fails(n) {
			code = "1"
		}
		d.observe(n.Name, exit(code, nil))
		i = -1
	}
	return ran
}

func hasBadInput(n *workflow.Node) bool {
	return len(n.Inputs) > 0 && strings.Contains(n.Inputs[0].Value, "bad")
}

// Each case's templates go between these. The workflow fails with p=bad, and is retried with p=good.
const (
	revisedHead = `
entrypoint: main
arguments: {parameters: [{name: p, value: bad}, {name: q, value: "from-{{workflow.parameters.p}}"}]}
`
	revisedTail = `
- {name: ok, container: {image: a, command: [a]}}
- {name: work, inputs: {parameters: [{name: p}]}, container: {image: a, command: [a]}}
- {name: pair, inputs: {parameters: [{name: p}]}, steps: [[{name: first, template: ok}], [{name: second, template: work, PASS}]]}
`
)

var revisedShorthand = strings.NewReplacer(
	"TAKES", "inputs: {parameters: [{name: p}]}",
	"PASS", `arguments: {parameters: [{name: p, value: "{{inputs.parameters.p}}"}]}`,
	"ITEM", `arguments: {parameters: [{name: p, value: "{{item}}"}]}`,
)

var revisedCases = map[string]struct {
	settings, templates, stored string
	want                        []string
	says                        string
}{
	"nested inputs": {
		templates: `- {name: main, TAKES, dag: {tasks: [{name: a, template: pair, PASS}]}}`,
		want:      []string{"second=good"},
	},
	"a default, and a parameter that reads it": {
		templates: `- {name: main, steps: [[{name: a, template: inner}]]}
- {name: inner, inputs: {parameters: [{name: p, default: "{{workflow.parameters.q}}"}]}, steps: [[{name: b, template: pair, PASS}]]}`,
		want: []string{"second=from-good"},
	},
	"retry strategies": {
		settings:  "retryStrategy: {limit: 0}",
		templates: `- {name: main, TAKES, steps: [[{name: a, template: pair, PASS}]]}`,
		want:      []string{"second(0)=good"},
	},
	"an inline template": {
		templates: `- {name: main, TAKES, steps: [[{name: a, inline: {steps: [[{name: b, template: pair, PASS}]]}}]]}`,
		want:      []string{"second=good"},
	},
	"a stored template": {
		templates: `- {name: main, TAKES, steps: [[{name: a, templateRef: {name: lib, template: pair}, PASS}]]}`,
		stored: "---\nkind: WorkflowTemplate\nname: lib\nspec:\n templates:" + strings.ReplaceAll(
			revisedTail, "\n-", "\n -",
		),
		want: []string{"second=good"},
	},
	"an argument that waits for a ConfigMap": {
		templates: `- name: main
  TAKES
  steps:
  - - name: a
      template: pair
      arguments: {parameters: [{name: p, valueFrom: {default: "{{inputs.parameters.p}}", configMapKeyRef: {name: a, key: a}}}]}`,
		want: []string{"second=good"},
	},
	"withItems": {
		templates: `- {name: main, TAKES, steps: [[{name: a, template: work, withItems: [x, "{{inputs.parameters.p}}"], ITEM}]]}`,
		want:      []string{"a(1:good)=good"},
	},
	"withSequence": {
		templates: `- name: main
  TAKES
  dag: {tasks: [{name: a, template: work, withSequence: {count: "{{=len(inputs.parameters.p) - 2}}"}, PASS}]}`,
		want: []string{"a(0:0)=good", "a(1:1)=good"},
	},
	"an item that moves while half done": {
		templates: `- name: main
  TAKES
  steps:
  - - name: a
      template: pair
      withParam: "{{=inputs.parameters.p == 'bad' ? ['x', 'y'] : ['y']}}"
      arguments: {parameters: [{name: p, value: "{{item}}-{{inputs.parameters.p}}"}]}`,
		want: []string{"second=y-good"},
	},
	"a list that loses its failed item": {
		templates: `- name: main
  TAKES
  steps: [[{name: a, template: work, withParam: "{{=inputs.parameters.p == 'bad' ? ['bad', 'y'] : ['y']}}", ITEM}], [{name: b, template: ok}]]`,
		want: []string{"b"},
	},
	"a list that is now empty": {
		templates: `- name: main
  TAKES
  dag: {tasks: [{name: a, template: work, withParam: "{{=inputs.parameters.p == 'bad' ? ['bad', 'y'] : []}}", ITEM}]}`,
		says: "NodeSkipped w.a Skipped, empty params",
	},
	"another branch of a DAG": {
		templates: `- name: main
  TAKES
  dag:
    tasks:
    - {name: a, template: pair, when: "{{inputs.parameters.p}} == bad", PASS}
    - {name: b, template: work, when: "{{inputs.parameters.p}} == good", PASS}`,
		want: []string{"b=good"},
	},
	"another branch, in an earlier group": {
		templates: `- name: main
  TAKES
  steps:
  - [{name: a, template: work, when: "{{inputs.parameters.p}} == good", PASS}]
  - [{name: b, template: work, when: "{{inputs.parameters.p}} == bad", PASS}]`,
		want: []string{"a=good"},
	},
	"but not a branch that a success came after": {
		templates: `- name: main
  TAKES
  steps: [[{name: a, template: ok, when: "{{inputs.parameters.p}} == good"}], [{name: b, template: pair, PASS}]]`,
		want: []string{"second=good"},
	},
	"a DAG's target": {
		templates: `- name: main
  TAKES
  dag:
    target: "{{inputs.parameters.p}}"
    tasks:
    - {name: a, template: ok}
    - {name: bad, template: pair, depends: a, PASS}
    - {name: good, template: work, depends: a, PASS}`,
		want: []string{"good=good"},
	},
	"a template's name": {
		templates: `- {name: main, TAKES, steps: [[{name: a, template: "{{inputs.parameters.p}}", PASS}]]}
- {name: bad, TAKES, steps: [[{name: old, template: work, PASS}]]}
- {name: good, TAKES, steps: [[{name: new, template: work, PASS}]]}`,
		want: []string{"new=good"},
	},
	"a step's name": {
		templates: `- {name: main, TAKES, steps: [[{name: "is-{{inputs.parameters.p}}", template: work, PASS}]]}`,
		want:      []string{"is-good=good"},
	},
	"a memoize key": {
		templates: `- name: main
  TAKES
  memoize: {key: "{{inputs.parameters.p}}", cache: {configMap: {name: c}}}
  steps: [[{name: a, template: pair, PASS}]]`,
		want: []string{"first", "second=good"},
	},
	"a lock's name": {
		templates: `- {name: main, TAKES, synchronization: {mutexes: [{name: "{{inputs.parameters.p}}"}]}, steps: [[{name: a, template: pair, PASS}]]}`,
		want:      []string{"second=good"},
		says:      "LockRequested w ns/Mutex/good",
	},
	"an artifact's key": {
		templates: `- name: main
  inputs: {parameters: [{name: p}], artifacts: [{name: in, s3: {key: "data/{{inputs.parameters.p}}"}}]}
  steps: [[{name: a, template: reads, arguments: {parameters: [{name: p, value: "{{inputs.parameters.p}}"}], artifacts: [{name: in, from: "{{inputs.artifacts.in}}"}]}}]]
- {name: reads, inputs: {parameters: [{name: p}], artifacts: [{name: in, path: /in}]}, container: {image: a, command: [a]}}`,
		want: []string{"a=good"},
		says: "NodeStarted w[0].a p=good in@default/data/good",
	},
	"hooks and exit handlers": {
		settings:  "onExit: work",
		templates: `- {name: main, TAKES, steps: [[{name: a, template: pair, PASS, hooks: {exit: {template: work, PASS}}}]]}`,
		want:      []string{"second=good", "a.onExit=good", "w.onExit=good"},
	},
	"a claim's name": {
		settings:  `volumeClaimTemplates: [{metadata: {name: "{{workflow.parameters.p}}"}}]`,
		templates: `- {name: main, TAKES, steps: [[{name: a, template: pair, PASS}]]}`,
		want:      []string{"second=good"},
		says:      "ObjectCreated w-good",
	},
}

func TestARetrysParametersReachAllThatRunsAgain(t *testing.T) {
	for name, test := range revisedCases {
		t.Run(name, func(t *testing.T) {
			manifests := revisedHead + test.settings + "\ntemplates:\n" + test.templates + revisedTail + test.stored
			d := newDriver(t, revisedShorthand.Replace(manifests))
			d.execute([]string{"submit"})
			d.finishPods(hasBadInput)
			require.Equal(t, events.Failed, d.state.Phase, d.said.String())

			d.said.Reset()
			d.command(workflow.Retry{Parameters: map[string]string{"p": "good"}})
			d.execute([]string{"restart"})
			assert.Equal(t, test.want, d.finishPods(hasBadInput), d.said.String())
			assert.Equal(t, events.Succeeded, d.state.Phase, d.said.String())
			assert.Contains(t, d.said.String(), test.says)
			for _, n := range d.state.Nodes {
				assert.False(t, hasBadInput(n), "%s shows the old value", n.Name)
			}
			for _, n := range d.state.EarlierRuns[0].Nodes {
				assert.True(t, n.Finished(), "%s of the earlier run is %s", n.Name, n.Phase)
			}
			d.requireReplays()
		})
	}
}

func TestALaterRetryRevisesWhatAnEarlierOneKept(t *testing.T) {
	d := newDriver(t, revisedShorthand.Replace(revisedHead+`templates:
- {name: main, TAKES, dag: {tasks: [{name: kept, template: pair, PASS}, {name: fails, template: work, PASS}]}}`+revisedTail))
	d.execute([]string{"submit"})
	d.finishPods(func(n *workflow.Node) bool { return n.ShortName() == "fails" })
	d.execute([]string{"retry", "-", "p=good"})
	assert.Equal(t, []string{"fails=good"}, d.finishPods(hasBadInput))
	d.execute([]string{"retry", "displayName=second"})
	assert.Equal(t, []string{"second=good"}, d.finishPods(hasBadInput))
	d.requireReplays()
}

func TestARetryCannotChangeAClaimThatItKeeps(t *testing.T) {
	for strategy, isRefused := range map[string]bool{"OnWorkflowSuccess": true, "OnWorkflowCompletion": false} {
		d := newDriver(t, revisedShorthand.Replace(revisedHead+`volumeClaimGC: {strategy: `+strategy+`}
volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: "{{workflow.parameters.q}}"}}]
templates:
- {name: main, TAKES, steps: [[{name: a, template: work, PASS}]]}`+revisedTail))
		d.execute([]string{"submit"})
		d.finishPods(hasBadInput)
		d.execute([]string{"retry", "-", "p=good"})
		assert.Equal(
			t, isRefused, strings.Contains(d.said.String(), "would change the spec of the volume claim w-data"),
			d.said.String(),
		)
	}
}

func TestAMemoizedResubmissionRunsWhatItsParametersGiveOtherInputs(t *testing.T) {
	manifest := revisedShorthand.Replace(revisedHead + `templates:
- name: main
  TAKES
  steps:
  - [{name: same, template: ok}, {name: given, template: work, PASS}]
  - [{name: reads, template: reads, arguments: {artifacts: [{name: in, s3: {key: "{{inputs.parameters.p}}"}}]}}]
  - [{name: last, template: ok}]
- {name: reads, inputs: {artifacts: [{name: in, path: /in}]}, container: {image: a, command: [a]}}` + revisedTail)
	old := newDriver(t, manifest)
	old.execute([]string{"submit"})
	old.finishPods(func(n *workflow.Node) bool { return n.ShortName() == "last" })

	for value, want := range map[string][]string{"bad": {"last"}, "good": {"given=good", "reads", "last"}} {
		d := newDriver(t, strings.Replace(manifest, "value: bad", "value: "+value, 1))
		d.submit.Event.Reusable = old.state.Results(true)
		d.execute([]string{"submit"})
		assert.Equal(t, want, d.finishPods(hasBadInput))
	}
}

func TestARetrysParametersReachWhatTheWorkflowReadsAtItsStart(t *testing.T) {
	d := newDriver(t, revisedShorthand.Replace(`
entrypoint: main
artifactRepositoryRef: {key: "{{workflow.parameters.p}}"}
workflowMetadata: {labelsFrom: {p: {expression: workflow.parameters.p}}}
arguments:
  parameters:
  - {name: p, value: bad}
  - {name: setting, valueFrom: {configMapKeyRef: {name: "{{workflow.parameters.p}}", key: key, optional: true}}}
  - {name: tagged, value: old}
templates:
- {name: main, TAKES, steps: [[{name: a, template: work, PASS}]]}`+revisedTail))
	var keys []string
	settle := func(inputs ...workflow.Input) {
		for range 10 {
			d.record(d.state.Decide(d.now, inputs...))
			inputs = nil
			for _, effect := range d.state.Owed(d.now, 1) {
				action, err := d.state.Prepare(effect, pod.Settings{}, d.now)
				require.NoError(t, err)
				if read, is := action.(workflow.ReadRepository); is {
					keys = append(keys, read.Ref.Key)
					action = workflow.ReadRepository{}
				}
				if read, is := action.(workflow.ReadConfigMap); is {
					keys = append(keys, read.Question.Name)
				}
				done := d.perform(action)
				done.Effect = effect
				inputs = append(inputs, done)
			}
		}
	}
	settle(d.submit)
	d.finishPods(hasBadInput)
	settle(workflow.Retry{Parameters: map[string]string{"p": "good", "tagged": "of-{{workflow.name}}"}})

	assert.Equal(t, []string{"bad", "bad", "good", "good"}, keys)
	assert.Equal(t, "good", d.state.Manifest.Metadata.Labels["p"])
	assert.Contains(t, d.state.Parameters, events.Parameter{Name: "tagged", Value: "of-w"})
	d.requireReplays()
}
