package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

func (m machine) request(method, route, body string) (status int, answer string) {
	response, answer := m.Send(method, "/api/v1/"+route, "", body)
	return response.Status, answer
}

func (m machine) database() string {
	return "user=wakeline dbname=postgres host=" + filepath.Join(m.dataDir, "dev", "postgres")
}

// awaitCleanUp returns once a finished workflow owes nothing, so that its history grows no more.
func (m machine) awaitCleanUp(name string) {
	ctx, cancel := context.WithTimeout(m.t.Context(), harness.Patience)
	defer cancel()
	replica := m.Replica(name, "")
	var records []events.Record
	replica.OnRecord = func(record events.Record) { records = append(records, record) }
	require.NoError(m.t, replica.Sync(ctx))
	for !projections.Fold(workflow.New(replica.Stream), records).NextWake(time.Now()).IsZero() {
		require.NoError(m.t, replica.Await(ctx), name)
	}
}

func TestRebuildingTheProjectionsGivesTheSameAnswers(t *testing.T) {
	// Without podGC, a log is saved only half a minute after its step.
	m := startDev(t, "--workflow-defaults", fileOf(t, "spec: {podGC: {strategy: OnWorkflowCompletion, deleteDelayDuration: 0s}}"))
	m.run("submit", examples+"diamond.yaml", "--name", "done", "--wait")
	m.run("cron", "create", examples+"nightly.yaml")
	m.run("cron", "suspend", "nightly")
	m.Apply("{kind: ClusterWorkflowTemplate, metadata: {name: shared, labels: {a: b}}, spec: {}}")
	m.Apply(onePod("removed", "ttlStrategy: {secondsAfterCompletion: 0},", `printf 'a\0b' >/dev/termination-log; exit 1`))
	m.Until(workflows, "removed", harness.Has[events.TTLExpired](1))
	m.Apply(onePod("stopped", "", "sleep 600"))
	m.run("stop", "stopped")
	for _, name := range []string{"done", "removed", "stopped"} {
		m.awaitCleanUp(name)
	}
	answers := func() (all []string) {
		for _, route := range []string{
			"workflows/", "workflows/default?fields=-items.status.nodes,items.status.outputs,items.status.storedWorkflowTemplateSpec",
			"workflows/default/done", "workflows/default/removed?fields=metadata,status.message", "workflows/default/stopped?fields=spec",
			"cron-workflows/default", "cluster-workflow-templates?listOptions.labelSelector=a=b",
		} {
			_, answer := m.request(http.MethodGet, route, "")
			all = append(all, answer)
		}
		return all
	}
	before := answers()
	assert.Contains(t, before[3], `a\u0000b`)

	postgrestest.Exec(t, m.database(), "TRUNCATE listings")
	require.NotEqual(t, before, answers())
	assert.Equal(t, "5 streams rebuilt\n", m.run("rebuild", "--database-url", m.database()))
	assert.Equal(t, before, answers())
}

func TestAnUndecodableEventStopsItsOwnStreamAlone(t *testing.T) {
	m := startDev(t)
	m.Apply(onePod("damaged", "", "sleep 600"))
	m.Until(workflows, "damaged", harness.Has[events.PodRunning](1))
	postgrestest.Exec(t, m.database(), `UPDATE events SET payload = '{"node": 1}' WHERE type = 'PodCreated'`)
	m.Stop()
	m.Restart()
	m.Until(workflows, "damaged", harness.Has[events.StreamHalted](1))
	assert.Regexp(t, `halted: event \d+ \(PodCreated\) cannot be read`, m.run("list"))
	m.run("submit", examples+"loops.yaml", "--wait")

	m.run("terminate", "damaged")
	m.Until(workflows, "damaged", harness.Has[events.ObjectsRemoved](1))
	assert.Equal(t, events.Error, m.Status("damaged").Phase)
	m.run("delete", "damaged")
}

func TestListsSelectAndPage(t *testing.T) {
	m := startDev(t)
	for i := range 5 {
		m.Apply(fmt.Sprintf("{kind: WorkflowTemplate, metadata: {name: t%d, labels: {n: '%[1]d', %s}}, spec: {}}", i, []string{"even: x", ""}[i%2]))
	}
	names := func(query url.Values) (found, next string) {
		list, err := m.List(t.Context(), events.KindTemplate, query)
		require.NoError(t, err)
		for _, item := range list.Items {
			found += item.Metadata.Name[1:]
		}
		return found, list.Metadata.Continue
	}
	for selector, want := range map[string]string{"": "43210", "even": "420", "!even": "31", "even!=x": "31", "n in (1,4),n notin (1)": "4", "n>2": "43", "n=9": ""} {
		got, _ := names(url.Values{"listOptions.labelSelector": {selector}})
		assert.Equal(t, want, got, selector)
	}
	var pages []string
	for next := ""; len(pages) == 0 || next != ""; {
		var page string
		page, next = names(url.Values{"listOptions.limit": {"2"}, "listOptions.continue": {next}})
		pages = append(pages, page)
		m.Apply("{kind: WorkflowTemplate, metadata: {generateName: newer-}, spec: {}}")
	}
	assert.Equal(t, []string{"43", "21", "0"}, pages, "what is created meanwhile shifts no page")
}

func TestAWatchGivesTheStateAndThenItsChanges(t *testing.T) {
	m := startDev(t)
	m.Apply(onePod("job", "", "sleep 600"))
	m.Until(workflows, "job", harness.Has[events.WorkflowStarted](1))
	var seen []string
	done := errors.New("done")
	query := url.Values{"fields": {"result.type,result.object.status.phase"}}
	require.Equal(t, done, client.Stream(t.Context(), m.Client, "/api/v1/workflow-events/default", query, func(event wire.WatchEvent) error {
		var object projections.Workflow
		require.NoError(t, json.Unmarshal(event.Object, &object))
		require.Empty(t, object.Spec)
		seen = slices.Compact(append(seen, event.Type+" "+string(object.Status.Phase)))
		switch seen[len(seen)-1] {
		case "ADDED Running":
			m.run("stop", "job")
		case "MODIFIED Failed":
			m.try("", "delete", "job")
		case "DELETED Failed":
			return done
		}
		return nil
	}))
	assert.Equal(t, []string{"ADDED Running", "MODIFIED Failed", "DELETED Failed"}, slices.DeleteFunc(seen, func(s string) bool { return s == "MODIFIED Running" }))
}

func TestBadRequestsGetClearErrors(t *testing.T) {
	m := startDev(t)
	const valid = `"workflow": {"metadata": {"name": "a"}, "spec": {"entrypoint": "a", "templates": [{"name": "a", "container": {"image": "a", "command": ["true"]}}]}}`
	for _, c := range []struct {
		method, route, body string
		status              int
		want                string
	}{
		{"POST", "workflows/default", `{"serverDryRun": true, ` + valid + "}", 200, `"name":"a"`},
		{"GET", "workflows/default/a", "", 404, `{"code":5,"message":"workflows.argoproj.io \"a\" not found"}`},
		{"POST", "workflows/default", "{" + valid + "}", 200, `"uid":"`},
		{"POST", "workflows/default", "{" + valid + "}", 409, `"code":6`},
		{"POST", "workflows/default", `{"workflow": {"metadata": {"namespace": "other"}, "spec": {"templateDefaults": {"archiveLocation": {"plugin": {"name": "a"}}}}}}`, 400,
			`spec.templateDefaults.archiveLocation.plugin: not supported by Wakeline; use s3, gcs, azure or http, or copy the files in the step\nmetadata.namespace: \"other\" is not the request's \"default\"\nmetadata.name: name or generateName is required\nspec.entrypoint: is required`},
		{"POST", "workflows/default", "kind: Workflow", 400, "invalid JSON"},
		{"POST", "workflows/default", "{}", 400, `in its field \"workflow\"`},
		{"POST", "workflows/default", strings.Repeat("[", 1000), 400, "nested more than 100 deep"},
		{"POST", "workflows/default", strings.Repeat(" ", 8<<20+1), 400, "over 8 MiB"},
		{"GET", "workflows/Not_A_Namespace", "", 400, "is not the name of a namespace"},
		{"GET", "workflows/default/a%00", "", 400, "NUL"},
		{"GET", "workflows/default?listOptions.fieldSelector=status.phase=x", "", 400, "is not supported"},
		{"GET", "workflows/default?listOptions.continue=20", "", 400, "listOptions.continue"},
		{"GET", "workflow-events/default?listOptions.fieldSelector=metadata.name=b", "", 404, "not found"},
		{"GET", "workflows/default/a/log?grep=(", "", 400, "grep: "},
		{"PUT", "workflow-templates/default/t", `{"template": {}}`, 404, "workflowtemplates.argoproj.io"},
		{"POST", "workflow-templates/default", `{"template": {"metadata": {"name": "t"}}}`, 200, `"resourceVersion":"1"`},
		{"PUT", "workflow-templates/default/", `{"template": {"metadata": {"name": "t", "resourceVersion": "1"}}}`, 200, `"resourceVersion":"2"`},
		{"PUT", "workflow-templates/default/t", `{"template": {"metadata": {"resourceVersion": "1"}}}`, 409, "has been modified"},
		{"PUT", "workflow-templates/default/t", `{"serverDryRun": true, "template": {}}`, 400, "has no dry run"},
		{"DELETE", "workflow-templates/default/t?deleteOptions.dryRun=All", "", 200, "{}"},
		{"DELETE", "workflow-templates/default/t?deleteOptions.preconditions.resourceVersion=1", "", 409, "has been modified"},
		{"GET", "workflow-templates/default/t", "", 200, `"resourceVersion":"2"`},
		{"GET", "archived-workflows/nonsense", "", 404, "not found"},
		{"GET", "archived-workflows?namespace=A_B", "", 400, "is not the name of a namespace"},
		{"GET", "archived-workflows-label-values", "", 400, "the key of one label"},
		{"GET", "stream/events/default?listOptions.fieldSelector=a=b", "", 400, `\"a\" is not supported`},
		{"GET", "workflows/default/a/log?logOptions.stream=Stderr", "", 400, "logOptions.stream"},
		{"GET", "sensors/default", "", 501, "not supported"},
	} {
		status, answer := m.request(c.method, c.route, c.body)
		assert.Equal(t, c.status, status, "%s %s", c.method, c.route)
		assert.Contains(t, answer, c.want)
	}
	m.Finish("a")
}

func TestTheArchiveHasFinishedWorkflowsLiveOrNot(t *testing.T) {
	m := startDev(t)
	for _, name := range []string{"a1", "a2", "b1", "waiting"} {
		m.Apply(gate(name, ""))
		if name != "waiting" {
			m.Until(workflows, name, harness.Has[events.NodeStarted](1))
			m.run("resume", name)
		}
	}
	m.run("delete", "a1")
	for query, want := range map[string]string{
		"": "b1 a2 a1", "namespace=other": "", "namePrefix=a": "a2 a1", "namePrefix=a&nameFilter=Exact": "", "namePrefix=1&nameFilter=Contains": "b1 a1",
		"listOptions.limit=1&listOptions.fieldSelector=metadata.namespace=default,ext.showRemainingItemCount=true": "b1 +2",
	} {
		values, err := url.ParseQuery(query)
		require.NoError(t, err)
		list, err := client.Call[wire.List[projections.Workflow]](t.Context(), m.Client, http.MethodGet, "/api/v1/archived-workflows", values, nil)
		require.NoError(t, err)
		var got []string
		for _, item := range list.Items {
			got = append(got, item.Metadata.Name)
			assert.Empty(t, item.Status.Nodes)
		}
		if rest := list.Metadata.RemainingItemCount; rest != nil {
			got = append(got, fmt.Sprint("+", *rest))
		}
		assert.Equal(t, want, strings.Join(got, " "), query)
	}
}

func TestAWatchTellsOnceOfAWorkflowThatIsGoneAtOnce(t *testing.T) {
	m := startDev(t)
	brief := func(name string) {
		m.Apply(strings.Replace(gate(name, "ttlStrategy: {secondsAfterCompletion: 0},"), "{}", `{duration: "0"}`, 1))
		m.Until(workflows, name, harness.Has[events.TTLExpired](1))
	}
	brief("before")
	m.Apply(gate("live", ""))
	var seen []string
	done := errors.New("done")
	require.Equal(t, done, client.Stream(t.Context(), m.Client, "/api/v1/workflow-events/default", nil, func(event wire.WatchEvent) error {
		var object projections.Workflow
		require.NoError(t, json.Unmarshal(event.Object, &object))
		change := event.Type + " " + object.Metadata.Name
		if event.Type != "MODIFIED" {
			seen = append(seen, change)
		}
		if next := map[string]string{"ADDED live": "first", "DELETED first": "second"}[change]; next != "" {
			brief(next)
		}
		return map[string]error{"DELETED second": done}[change]
	}))
	assert.Equal(t, []string{"ADDED live", "ADDED first", "DELETED first", "ADDED second", "DELETED second"}, seen)
}

func TestEventsAreStreamedFromTheHistory(t *testing.T) {
	m := startDev(t)
	m.Apply(onePod("other", "", "true"))
	m.Apply(onePod("job", "", "sleep 600"))
	reasons := func(selector, last string) (seen []string) {
		done, query := errors.New("done"), url.Values{"listOptions.fieldSelector": {selector}}
		require.Equal(t, done, client.Stream(t.Context(), m.Client, "/api/v1/stream/events/default", query, func(event corev1.Event) error {
			seen = append(seen, event.Reason)
			switch event.Reason {
			case last:
				return done
			case "WorkflowRunning":
				m.run("terminate", "job")
			}
			return nil
		}))
		return seen
	}
	assert.Subset(t, reasons("involvedObject.kind=Pod,involvedObject.name=job", "PodRunning"), []string{"PodCreated", "PodRunning"})
	assert.Equal(t, []string{"WorkflowRunning", "WorkflowNodeRunning", "WorkflowNodeFailed", "WorkflowFailed"},
		reasons("involvedObject.kind=Workflow,involvedObject.name=job", "WorkflowFailed"))
}
