//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const (
	templates = events.KindTemplate
	bindings  = events.KindBinding
)

func TestKubectlRunsAWorkflow(t *testing.T) {
	b := setUpBridge(t)
	b.apply(onePod("job", "", shell("printf {{workflow.uid}} >/tmp/uid")+
		", outputs: {parameters: [{name: uid, globalName: uid, valueFrom: {path: /tmp/uid}}]}"))
	b.says("", "kubectl", "wait wf/job --for=condition=Completed --timeout=3m")

	done := b.objects(workflows)["job"]
	assert.Equal(t, "1/1", done.Status.Progress)
	assert.Equal(t, []events.Parameter{{Name: "uid", Value: string(done.Metadata.UID)}}, done.Status.Outputs.Parameters)
	assert.Regexp(t, `NAME +STATUS +AGE +MESSAGE\njob +Succeeded +\d`, b.says("", "kubectl", "get wf -l workflows.argoproj.io/completed=true"))
	assert.Equal(t, "bridge:kubernetes", b.Until(workflows, "job", harness.Finished)[0].Actor)

	b.says("", "kubectl", "delete wf/job")
	b.Until(workflows, "job", harness.Has[events.PodDeleted](1))
	assert.NotContains(t, b.Log(), "forbidden")
}

func TestAWorkflowCreatesAWorkflow(t *testing.T) {
	b := setUpBridge(t)
	b.says("", "kubectl", "create rolebinding steps --role "+b.Namespace+" --serviceaccount "+b.Namespace+":default")
	b.Apply(onePod("parent", "", fmt.Sprintf(
		"resource: {action: create, setOwnerReference: true, manifest: %q, successCondition: status.phase == Succeeded, failureCondition: 'status.phase in (Failed, Error)'}",
		versioned(labelled(waiting("child", ""), b.instance)))))
	b.awaitPhase("child", events.Running)
	b.awaitPhase("parent", events.Running)
	b.resume("child")
	b.awaitPhase("parent", events.Succeeded)

	b.says("", "kubectl", "delete wf/parent")
	b.Until(workflows, "child", harness.Has[events.WorkflowDeleted](1))
}

func TestAWorkflowFollowsCommandsFromBothSides(t *testing.T) {
	b := setUpBridge(t)
	b.Apply(waiting("job", ""))
	b.await(workflows, "job", "shows its waiting node", func(m mirror) bool { return len(m.Status.Nodes) == 1 })
	_, err := b.Act(t.Context(), workflows, "job", "suspend")
	require.NoError(t, err)
	b.await(workflows, "job", "is suspended", func(m mirror) bool { return m.has(`"suspend":true`) })

	b.says("", "kubectl", `patch wf/job --type merge -p {"spec":{"suspend":false}}`)
	b.Until(workflows, "job", harness.Has[events.WorkflowResumed](1))
	b.says("", "kubectl", `patch wf/job --type merge -p {"spec":{"parallelism":3,"shutdown":"Halt"}}`)
	assert.Contains(t, b.awaitCondition(workflows, "job", "SpecNotApplied"), "keeps the one that it started with")
	assert.Contains(t, b.awaitCondition(workflows, "job", "CommandRefused"), `spec.shutdown: "Halt"`)
	assert.Equal(t, events.Running, b.Status("job").Phase, "its Suspend node still waits")

	b.says("", "kubectl", `patch wf/job --type merge -p {"spec":{"parallelism":null,"shutdown":"Terminate"}}`)
	assert.Len(t, b.awaitPhase("job", events.Failed).Status.Conditions, 1)
	_, err = b.Act(t.Context(), workflows, "job", "retry")
	require.NoError(t, err)
	assert.False(t, b.awaitPhase("job", events.Running).has("Terminate"))

	require.NoError(t, b.Delete(t.Context(), workflows, "job"))
	b.awaitGone(workflows, "job")
}

func TestCronsTemplatesAndBindingsFollowEdits(t *testing.T) {
	b := setUpBridge(t)
	binding := "{kind: WorkflowEventBinding, metadata: {name: hook}, spec: {event: {selector: 'true'}, submit: {workflowTemplateRef: {name: %s}}}}"
	b.apply(cronOf("tick", "0 0 1 1 *"), fmt.Sprintf(binding, "one"))
	b.awaitMirrored(crons, "tick")
	b.awaitMirrored(bindings, "hook")
	b.apply(cronOf("tick", "@every 1s"), fmt.Sprintf(binding, "two"))
	b.Until(bindings, "hook", harness.Has[events.TemplateUpdated](1))
	harness.Eventually(t, "a run is mirrored", func() bool { return len(b.objects(workflows)) > 0 })

	_, err := b.Act(t.Context(), crons, "tick", "suspend")
	require.NoError(t, err)
	b.await(crons, "tick", "is suspended", func(m mirror) bool { return m.has(`"suspend":true`) })
	b.says("", "kubectl", `patch cwf/tick --type merge -p {"spec":{"suspend":null}}`)
	assert.Len(t, harness.Of[events.CronUpdated](b.Until(crons, "tick", harness.Has[events.CronResumed](1))), 1)
	b.says("", "kubectl", "delete cwf/tick wfeb/hook")
	b.Until(bindings, "hook", harness.Has[events.TemplateDeleted](1))
	b.Until(crons, "tick", harness.Has[events.CronDeleted](1))
	harness.Eventually(t, "its runs have gone", func() bool { return len(b.objects(workflows)) == 0 })

	b.Apply(asKind(templates, waiting("stored", "")))
	b.awaitMirrored(templates, "stored")
	backup := b.says("", "kubectl", "get wftmpl/stored -o yaml")
	require.NoError(t, b.Delete(t.Context(), templates, "stored"))
	b.awaitGone(templates, "stored")
	b.says(backup, "kubectl", "create -f-")
	b.await(templates, "stored", "is taken in anew", func(m mirror) bool { return m.Metadata.Annotations["wakeline.io/uid"] == string(m.Metadata.UID) })
}

func TestAWorkflowRunsTheTemplateThatWasAppliedWithIt(t *testing.T) {
	b := setUpBridge(t)
	b.apply(fromTemplate("early", "stored"), asKind(templates, brief("stored", "")))
	b.awaitPhase("early", events.Succeeded)
	for i := 1; i <= 10; i++ {
		name := fmt.Sprint("run-", i)
		b.apply(asKind(templates, brief("stored", fmt.Sprintf("priority: %d,", i))), fromTemplate(name, "stored"))
		b.awaitPhase(name, events.Succeeded)
		var stored spec.WorkflowSpec
		require.NoError(t, json.Unmarshal(b.Status(name).StoredWorkflowTemplateSpec, &stored))
		assert.EqualValues(t, i, *stored.Priority)
	}
	assert.Len(t, b.Until(templates, "stored", harness.Has[events.TemplateUpdated](10)), 11)
}

func TestAnInvalidObjectGetsItsError(t *testing.T) {
	b := setUpBridge(t)
	b.apply(brief("typo", "paralelism: 2,"), cronOf("tick", "often"), fromTemplate("orphan", "absent"))
	assert.Contains(t, b.awaitCondition(workflows, "typo", "SpecError"), `did you mean "parallelism"?`)
	assert.Contains(t, b.awaitCondition(crons, "tick", "SpecError"), "spec.schedules[0]")
	assert.Contains(t, b.awaitPhase("orphan", events.Failed).Status.Message, `WorkflowTemplate "absent" not found`)

	b.apply(brief("typo", ""), cronOf("tick", "0 0 1 1 *"), asKind(templates, brief("absent", "")))
	assert.Empty(t, b.awaitPhase("typo", events.Succeeded).condition("SpecError"))
	assert.Empty(t, b.awaitMirrored(crons, "tick").condition("SpecError"))
	b.apply(cronOf("tick", "seldom"))
	b.awaitCondition(crons, "tick", "SpecError")
	assert.Empty(t, harness.Of[events.CronUpdated](b.Until(crons, "tick", harness.Has[events.CronCreated](1))))
	assert.Equal(t, events.Failed, b.objects(workflows)["orphan"].Status.Phase, "what has been told that it failed does not run later")

	caller := onePod("caller", "", "steps: [[{name: a, templateRef: {name: callee, template: main}}]]")
	b.apply(asKind(templates, caller))
	b.await(templates, "caller", "has its error", func(m mirror) bool {
		return strings.Contains(m.Metadata.Annotations["wakeline.io/error"], `"callee" not found`) && (b.instance != "" || m.condition("SpecError") != "")
	})
	b.apply(asKind(templates, brief("callee", "")))
	assert.Empty(t, b.awaitMirrored(templates, "caller").Metadata.Annotations["wakeline.io/error"])
}

func TestARefusedObjectIsNeverSilent(t *testing.T) {
	b := setUpBridge(t)
	b.apply(cronOf("edited", "0 0 1 1 *"))
	b.awaitMirrored(crons, "edited")
	b.apply(cronOf("edited", "seldom"), cronOf("new", "often"))
	shows := func(path, text string) func() bool {
		return func() bool { return strings.Contains(b.page(path), text) }
	}
	for name, reason := range map[string]string{"edited": "EditRefused", "new": "ObjectRefused"} {
		uid := b.await(crons, name, "is refused", func(m mirror) bool { return m.condition("SpecError") != "" }).Metadata.UID
		harness.Eventually(t, name+" has its event", func() bool {
			return strings.Contains(b.says("", "kubectl", fmt.Sprintf("get events --field-selector involvedObject.uid=%s,reason=%s", uid, reason)), "spec.schedules[0]")
		})
		harness.Eventually(t, name+" is in the audit", shows("/api/v1/audit/"+b.Namespace+"?type=ObjectRefused", "CronWorkflow/"+name))
	}
	b.Until(crons, "edited", harness.Has[events.ObjectRefused](1))
	harness.Eventually(t, "both are counted", shows("/metrics", fmt.Sprintf(`wakeline_refused_objects{kind="CronWorkflow",object_namespace=%q} 2`, b.Namespace)))
	assert.Regexp(t, `(?s)Needs attention <span class="count">2<.*Its last edit is invalid`, b.page("/"))

	b.apply(cronOf("edited", "0 0 2 1 *"))
	b.says("", "kubectl", "delete cwf/new")
	harness.Eventually(t, "nothing is left", shows("/", "Nothing needs attention"))
}

func (b bridged) page(path string) string {
	_, body := b.Send(http.MethodGet, path, "", "")
	return body
}

func TestOwnersAndFinalizersWork(t *testing.T) {
	b := setUpBridge(t)
	b.Apply(waiting("owner", ""))
	b.awaitMirrored(workflows, "owner")
	// The UID is the one that REST gives, which is not the object's.
	ties := fmt.Sprintf("name: owned, finalizers: [example.com/report], ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: owner, uid: %s}]",
		b.objects(workflows)["owner"].Metadata.Annotations["wakeline.io/uid"])
	b.Apply(strings.Replace(waiting("owned", ""), "name: owned", ties, 1))
	assert.Equal(t, b.objects(workflows)["owner"].Metadata.UID, b.awaitPhase("owned", events.Running).Metadata.OwnerReferences[0].UID)

	b.says("", "kubectl", "delete wf/owned --wait=false")
	b.resume("owned")
	b.awaitPhase("owned", events.Succeeded)
	b.says("", "kubectl", `patch wf/owned --type merge -p {"metadata":{"finalizers":null}}`)
	b.Until(workflows, "owned", harness.Has[events.WorkflowDeleted](1))
}

func TestStrictModeAndNamespacesHold(t *testing.T) {
	b := setUpBridge(t, "--strict")
	b.apply(asKind(templates, brief("stored", "")), fromTemplate("allowed", "stored"), brief("own", ""), cronOf("tick", "@every 1s"))
	b.awaitPhase("allowed", events.Succeeded)
	assert.Contains(t, b.awaitCondition(workflows, "own", "SpecError"), "workflowTemplateRef")
	assert.Contains(t, b.awaitCondition(crons, "tick", "SpecError"), "workflowTemplateRef")

	for _, manifest := range []string{fromTemplate("job", "stored"), asKind(templates, brief("stored", ""))} {
		_, err := b.As("test", "elsewhere").TryApply(manifest)
		assert.ErrorContains(t, err, `does not serve the namespace "elsewhere"`)
	}
}

func TestWhatHappensWhileTheBridgeIsDownIsNotLost(t *testing.T) {
	b := setUpBridge(t)
	b.apply(waiting("deleted", ""), waiting("replaced", ""), waiting("stopped", ""), waiting("removed", ""))
	b.Apply(waiting("submitted", ""))
	for _, name := range []string{"deleted", "replaced", "stopped", "removed", "submitted"} {
		b.awaitPhase(name, events.Running)
	}
	copied := strings.ReplaceAll(b.says("", "kubectl", "get wf/submitted -o yaml"), "name: submitted", "name: copy")
	b.Stop()

	b.says("", "kubectl", "delete wf deleted replaced submitted")
	b.apply(brief("replaced", ""), waiting("stopped", "shutdown: Stop,"), brief("new", ""))
	b.says(copied, "kubectl", "create -f-")
	without := b.withoutBridge()
	without.Apply(waiting("unmirrored", ""))
	require.NoError(t, without.Delete(t.Context(), workflows, "removed"))
	without.Stop()
	b.Restart()

	b.Until(workflows, "deleted", harness.Has[events.WorkflowDeleted](1))
	b.Until(workflows, "submitted", harness.Has[events.WorkflowDeleted](1))
	b.awaitGone(workflows, "removed")
	b.awaitCondition(workflows, "copy", "Ignored")
	for name, phase := range map[string]events.Phase{"replaced": events.Succeeded, "stopped": events.Failed, "new": events.Succeeded, "unmirrored": events.Running} {
		b.awaitPhase(name, phase)
	}
	live, err := b.List(t.Context(), workflows, nil)
	require.NoError(t, err)
	assert.Len(t, live.Items, 4)
	assert.Len(t, b.objects(workflows), 5)
}

func TestAnInstanceKeepsToItsOwnObjects(t *testing.T) {
	b := setUpBridge(t, "--instance-id", "wakeline")
	b.instance = ""
	b.apply(brief("unlabelled", ""), labelled(brief("other", ""), "argo"), cronOf("tick", "0 0 1 1 *"))
	before := b.objects(workflows)
	b.Apply(waiting("unlabelled", ""))
	b.Apply(onePod("submitted", "", shell("true")))
	b.apply(labelled(brief("own", ""), "wakeline"))
	b.awaitPhase("own", events.Succeeded)
	assert.Equal(t, "wakeline", b.awaitPhase("submitted", events.Succeeded).Metadata.Labels[pod.LabelInstanceID])
	assert.Equal(t, "wakeline", b.pods("submitted")[0].Labels[pod.LabelInstanceID])
	require.NoError(t, b.Delete(t.Context(), workflows, "unlabelled"))

	// A cron that was imported suspended is handed over by its label.
	b.Apply(strings.Replace(cronOf("tick", "0 0 1 1 *"), "schedules:", "suspend: true, schedules:", 1))
	b.says("", "kubectl", "label cwf/tick "+pod.LabelInstanceID+"=wakeline")
	assert.Equal(t, []string{"CronCreated", "CronResumed"}, b.Until(crons, "tick", harness.Has[events.CronResumed](1)).Names())

	for name, untouched := range before {
		assert.Equal(t, untouched, b.objects(workflows)[name])
	}
}
