package pod_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

const (
	inWorkflow  = "podMetadata: {annotations: {wakeline.io/reuse: workflow}}"
	inNamespace = "podMetadata: {annotations: {wakeline.io/reuse: namespace}}"
	plainStep   = "container: {image: app, command: [a]}"
)

var withWorkers = pod.Settings{Installation: "here", Shim: pod.Shim{Image: "shim", CallbackURL: "http://wakeline/", Secret: []byte("secret")}}

// step is request for the fields of a workflow and a template.
func step(t *testing.T, workflow, template string) pod.Request {
	return request(t, "{"+workflow+"}", "{"+template+"}")
}

func share(t require.TestingT, r pod.Request) *pod.Shared {
	shared, err := pod.Share(r, withWorkers)
	require.NoError(t, err)
	require.NotNil(t, shared)
	return shared
}

func workerOf(t require.TestingT, shared *pod.Shared) *corev1.Pod {
	worker, err := shared.Worker(3)
	require.NoError(t, err)
	return worker
}

func TestWhoSharesByDefault(t *testing.T) {
	const http, never = "http: {url: 'http://a'}", "metadata: {annotations: {wakeline.io/reuse: never}}, "
	for _, c := range []struct {
		operator           spec.ReuseScope
		workflow, template string
		want               *events.Pool
	}{
		{"", "", plainStep, nil},
		{"", "", http, &events.Pool{Capacity: 256, Max: 1}},
		{"", "", never + http, nil},
		{"", inNamespace, http, &events.Pool{NamespaceWide: true, Capacity: 256, Max: 1}},
		{"", inWorkflow, plainStep, &events.Pool{Capacity: 1, Max: 32}},
		{"", inWorkflow, never + plainStep, nil},
		{"", inWorkflow, "metadata: {annotations: {wakeline.io/reuse-max: '3'}}, " + plainStep, &events.Pool{Capacity: 1, Max: 3}},
		{spec.ReuseNamespace, "", plainStep, &events.Pool{NamespaceWide: true, Capacity: 1, Max: 32}},
		{spec.ReuseNamespace, inWorkflow, plainStep, &events.Pool{Capacity: 1, Max: 32}},
		{spec.ReuseWorkflow, "", never + plainStep, nil},
		{spec.ReuseNever, "", http, nil},
		{spec.ReuseNever, inWorkflow, plainStep, &events.Pool{Capacity: 1, Max: 32}},
	} {
		r, settings := step(t, c.workflow, c.template), withWorkers
		settings.Workers.Reuse = c.operator
		shared, err := pod.Share(r, settings)
		require.NoError(t, err)
		assert.Equal(t, c.want != nil, pod.MayShare(r.Template, r.Workflow.PodMetadata, settings), "%v", c)
		require.Equal(t, c.want != nil, shared != nil, "%v", c)
		if shared != nil {
			c.want.ID = shared.Pool.ID
			assert.Equal(t, *c.want, shared.Pool, "%v", c)
		}
	}
}

func TestAValueThatATagGaveIsCheckedToo(t *testing.T) {
	_, err := pod.Share(step(t, "podMetadata: {annotations: {wakeline.io/reuse: always}}", plainStep), withWorkers)
	assert.ErrorContains(t, err, `metadata.annotations[wakeline.io/reuse]: "always" is not one of workflow, namespace, never`)
}

func TestWhatAProcessCanBeGivenMakesNoOtherPool(t *testing.T) {
	base := share(t, step(t, inNamespace, plainStep))
	for _, template := range []string{
		"container: {image: app}",
		"container: {image: app, command: [b], args: [c], env: [{name: A, value: b}]}",
		"script: {image: app, command: [sh], source: date}",
		"container: {image: app, command: [a], terminationMessagePolicy: FallbackToLogsOnError}",
		"container: {image: app, command: ['$(ARGO_NODE_ID)']}",
		`container: {image: app, env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['workflows.argoproj.io/workflow']"}}}]}`,
		plainStep + ", name: other, outputs: {parameters: [{name: a, valueFrom: {path: /tmp/a}}]}",
		plainStep + ", podSpecPatch: 'activeDeadlineSeconds: 5'",
		plainStep + ", metadata: {annotations: {workflows.argoproj.io/progress: 0/9, wakeline.io/reuse-idle: '60', wakeline.io/reuse-max: '32'}}",
	} {
		r := step(t, inNamespace, template)
		r.Owner.Name, r.Owner.UID, r.Name, r.NodeName, r.NodeID, r.Fingerprint = "other", "other-0f", "other-7", "other[1]", "other-7", "inputs"
		r.CaptureResult, r.ActiveSeconds, r.Deadline = true, 9, time.Now()
		shared := share(t, r)
		assert.Equal(t, base.Pool, shared.Pool, template)
		assert.Equal(t, workerOf(t, base), workerOf(t, shared), template)
	}
}

func TestAnythingElseMakesAnotherPool(t *testing.T) {
	with := func(fields string) string { return "container: {image: app, command: [a], " + fields + "}" }
	pools := map[string]string{}
	add := func(name string, r pod.Request) {
		id := share(t, r).Pool.ID
		assert.Empty(t, pools[id], "shares a pool with %s", name)
		pools[id] = name
	}
	for _, template := range []string{
		plainStep, "container: {image: other, command: [a]}", with("workingDir: /a"), with("resources: {limits: {cpu: 1}}"),
		with("securityContext: {runAsUser: 1}"), with("envFrom: [{secretRef: {name: a}}]"), with("envFrom: [{secretRef: {name: b}}]"),
		with("env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: a}}}]"),
		with("env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: b}}}]"),
		with("volumeMounts: [{name: v, mountPath: /v}]") + ", volumes: [{name: v, secret: {secretName: a}}]",
		with("volumeMounts: [{name: v, mountPath: /v}]") + ", volumes: [{name: v, secret: {secretName: b}}]",
		plainStep + ", serviceAccountName: a", plainStep + ", automountServiceAccountToken: false", plainStep + ", nodeSelector: {a: b}",
		plainStep + ", podSpecPatch: 'serviceAccountName: b'", plainStep + ", podSpecPatch: 'imagePullSecrets: [{name: a}]'",
		plainStep + ", metadata: {labels: {a: b}}", plainStep + ", metadata: {annotations: {a: b}}",
		plainStep + ", metadata: {annotations: {wakeline.io/reuse-max: '2'}}", plainStep + ", metadata: {annotations: {wakeline.io/reuse-idle: 2m}}",
		"http: {url: 'http://a'}", "http: {url: 'http://a'}, serviceAccountName: a",
		"http: {url: 'http://a', headers: [{name: a, valueFrom: {secretKeyRef: {name: a, key: a}}}]}",
		`http: {url: 'http://a'}, podSpecPatch: 'containers: [{name: main, env: [{name: HTTPS_PROXY, value: a}]}]'`,
	} {
		add(template, step(t, inNamespace, template))
	}
	for name, change := range map[string]func(*pod.Request){
		"another namespace":  func(r *pod.Request) { r.Owner.Namespace = "other" },
		"a budget or claims": func(r *pod.Request) { r.Guarded = true },
		"another such":       func(r *pod.Request) { r.Guarded, r.Owner.UID = true, "other" },
		"a mover":            func(r *pod.Request) { r.Inputs = []events.Artifact{raw("a", "/a", "text")} },
		"a store's Secret":   func(r *pod.Request) { r.Outputs = []events.Artifact{stored("a", "/a")} },
	} {
		r := step(t, inNamespace, plainStep)
		change(&r)
		add(name, r)
	}
}

// Whatever else two steps have, they share a pool exactly if they agree in what a pool must not cross.
func TestAPoolNeverCrossesANamespaceAnAccountOrASetOfSecrets(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b"})
	draw := func(rt *rapid.T, kind string) (pod.Request, string) {
		secrets := rapid.SliceOfNDistinct(word, 0, 2, rapid.ID).Draw(rt, "secrets")
		text := rapid.StringMatching(`[a-z]{1,3}`).Draw(rt, "text")
		var references []string
		for _, name := range secrets {
			references = append(references, fmt.Sprintf("{name: %s, valueFrom: {secretKeyRef: {name: %[1]s, key: k}}}", name))
		}
		r := step(t, inNamespace, fmt.Sprintf(kind, text, strings.Join(references, ", ")))
		r.Owner = pod.Owner{Namespace: word.Draw(rt, "namespace"), Name: text, UID: text}
		r.Workflow.ServiceAccountName = word.Draw(rt, "account")
		return r, fmt.Sprint(r.Owner.Namespace, r.Workflow.ServiceAccountName, slices.Sorted(slices.Values(secrets)))
	}
	rapid.Check(t, func(rt *rapid.T) {
		kind := rapid.SampledFrom([]string{"container: {image: app, command: ['%s'], env: [%s]}", "http: {url: 'http://%s', headers: [%s]}"}).Draw(rt, "kind")
		first, firstsTrust := draw(rt, kind)
		second, secondsTrust := draw(rt, kind)
		a, b := share(rt, first), share(rt, second)
		require.Equal(rt, firstsTrust == secondsTrust, a.Pool.ID == b.Pool.ID)
		require.Equal(rt, firstsTrust == secondsTrust, a.Owner == b.Owner)
		if a.Pool.ID == b.Pool.ID {
			require.Equal(rt, workerOf(rt, a), workerOf(rt, b))
		}
	})
}

func TestTheThreeActionsShareOneWorkerThatNeedsNoInitContainer(t *testing.T) {
	http := share(t, step(t, "", "http: {url: 'http://a/$(B)'}"))
	resource := share(t, step(t, "", "resource: {action: get}, outputs: {parameters: [{name: a, valueFrom: {jsonPath: '{.a}'}}]}"))
	assert.Equal(t, http.Pool, resource.Pool)
	assert.Equal(t, http.Pool, share(t, step(t, "", "data: {source: {}}")).Pool)
	assert.JSONEq(t, `{"http": {"url": "http://a/$(B)"}}`, string(http.Task.Action))
	assert.True(t, http.Task.Instructions.CaptureResult)
	assert.Equal(t, protocol.MaxActionResultBytes, http.Task.Instructions.ResultBytes)
	assert.Equal(t, "a", resource.Task.Instructions.Files[0].Name)

	worker := workerOf(t, http)
	assert.Empty(t, worker.Spec.InitContainers)
	assert.Equal(t, []string{pod.ActionsPath, "work"}, words(container(t, worker, "main")))
	assert.NotContains(t, asJSON(t, worker), "http://a")
}

func TestATaskHasWhatItsWorkerLacks(t *testing.T) {
	r := step(t, inWorkflow, `volumes: [{name: scratch, emptyDir: {}}, {name: data, persistentVolumeClaim: {claimName: a}}],
		script: {image: app, command: [sh], source: 'echo $A', envFrom: [{prefix: P_, configMapRef: {name: a}}],
		  volumeMounts: [{name: scratch, mountPath: /scratch/}, {name: data, mountPath: /data}],
		  env: [{name: S, valueFrom: {secretKeyRef: {name: a, key: a}}}, {name: A, value: '$(S)'},
		    {name: NODE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['workflows.argoproj.io/node-name']"}}}]},
		outputs: {parameters: [{name: p, valueFrom: {path: /scratch/p}}]}`)
	r.NodeName, r.ActiveSeconds = "job(0:$(A))", 7
	r.Inputs, r.Outputs = []events.Artifact{raw("in", "/in", "text")}, []events.Artifact{stored("out", "/scratch/out")}
	r.Logs = map[string]events.Artifact{"main": stored("main-logs", "")}
	shared := share(t, r)
	task := shared.Task
	assert.Equal(t, []string{"sh", protocol.ScriptPath}, task.Command)
	assert.Equal(t, "echo $A", *task.Script)
	assert.Equal(t, []protocol.Variable{{Name: "A", Value: "$(S)"}, {Name: "NODE", Value: "job(0:$$(A))"}}, task.Variables)
	assert.EqualValues(t, 7, task.ActiveSeconds)
	assert.EqualValues(t, 30, task.Instructions.GraceSeconds)
	assert.Equal(t, []protocol.File{{Name: "p", Path: "/scratch/p"}}, task.Instructions.Files)
	assert.Equal(t, "job", task.Instructions.Variables["ARGO_WORKFLOW_NAME"])
	assert.Empty(t, task.Instructions.UploadURL+task.Instructions.Token)
	var inputs, outputs transfer.Plan
	require.NoError(t, json.Unmarshal(task.Inputs, &inputs))
	require.NoError(t, json.Unmarshal(task.Outputs, &outputs))
	assert.Equal(t, transfer.Plan{Owner: "uid", Artifacts: r.Inputs}, inputs)
	assert.Equal(t, []string{"/scratch/out", task.Instructions.LogPath}, []string{outputs.Artifacts[0].Path, outputs.Artifacts[1].Path})

	worker := workerOf(t, shared)
	assert.Equal(t, "job-worker-"+shared.Pool.ID+"-3", worker.Name)
	assert.Nil(t, worker.Spec.ActiveDeadlineSeconds)
	assert.Equal(t, []string{protocol.ImagePath, "install", protocol.Version, transfer.ImagePath}, words(container(t, worker, spec.ShimContainer)))
	main, mover := container(t, worker, "main"), container(t, worker, pod.MoverContainer)
	assert.Equal(t, []string{protocol.InstalledPath, "work"}, words(main))
	assert.Equal(t, protocol.Worker{
		URL: "http://wakeline/shim/v1/workers/team/uid/" + worker.Name, Token: withWorkers.Shim.WorkerToken("uid", worker.Name),
		Capacity: 1, Idle: time.Minute, MaxAge: time.Hour, GraceSeconds: 60,
		Container: protocol.Container{
			EmptyDirs: []string{"/scratch", protocol.ScriptFolder, protocol.ArgoFolder, protocol.WorkFolder},
			Declared:  []string{"S"}, DeclaredPrefixes: []string{"P_"}, HasMover: true,
		},
	}, carried[protocol.Worker](t, main, protocol.WorkerVariable))
	assert.Equal(t, []string{protocol.InstalledPath, "serve"}, words(mover))
	require.Len(t, mover.Env, 1, "the store's Secret, and none of the step's")
	assert.Equal(t, transfer.SecretVariable(accessKey), mover.Env[0].Name)
	assert.Empty(t, variable(main, mover.Env[0].Name))
	assert.Len(t, mover.VolumeMounts, 2, "its program and the work folder")
}

func TestOnlyAWorkerHasAPool(t *testing.T) {
	shared := share(t, step(t, inNamespace, plainStep))
	worker := workerOf(t, shared)
	pool, isWorker := pod.PoolOf(worker)
	assert.True(t, isWorker)
	assert.Equal(t, shared.Pool, pool)
	assert.Equal(t, pod.NamespaceOwner("team", pool.ID), pod.RefOf(worker).Owner)
	assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, shared.Owner.UID)

	claiming := step(t, "", plainStep)
	claiming.Template.Metadata = spec.Metadata{Labels: worker.Labels, Annotations: pod.Roles(worker)}
	_, isWorker = pod.PoolOf(build(t, claiming))
	assert.False(t, isWorker)
	assert.NotContains(t, build(t, claiming).Labels, pod.LabelPool)

	worker.Annotations = pod.Roles(worker)
	_, isWorker = pod.PoolOf(worker)
	assert.True(t, isWorker, "in the watch's cache too")
}

func TestWhatCannotBeSharedGetsAPodAndIsToldWhy(t *testing.T) {
	with := func(fields string) string { return "container: {image: app, command: [a], " + fields + "}" }
	patched := func(patch string) string { return plainStep + ", podSpecPatch: '" + patch + "'" }
	claim := with("workingDir: /data, volumeMounts: [{name: v, mountPath: /data/sub}]") + ", volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]"
	input := func(r *pod.Request) { r.Inputs = []events.Artifact{raw("in", "/data/sub/in", "text")} }
	for _, c := range []struct {
		want, template string
		change         func(*pod.Request)
	}{
		{"it is a daemon", plainStep + ", daemon: true", nil},
		{"it has sidecars", plainStep + ", sidecars: [{name: s, image: app}]", nil},
		{"it has initContainers", plainStep + ", initContainers: [{name: i, image: app}]", nil},
		{"it is a containerSet", "containerSet: {containers: [{name: main, image: app}]}", nil},
		{"it has tty or stdin", with("stdin: true"), nil},
		{"sets tty or stdin", patched("containers: [{name: main, tty: true}]"), nil},
		{"adds containers", patched("containers: [{name: more, image: app}]"), nil},
		{"it runs on Windows", plainStep + ", nodeSelector: {kubernetes.io/os: windows}", nil},
		{"keeps this attempt off the nodes", plainStep, func(r *pod.Request) { r.AvoidHosts = []string{"n"} }},
		{"restartPolicy", patched("restartPolicy: OnFailure"), nil},
		{"hostPID", patched("hostPID: true"), nil},
		{"shareProcessNamespace", patched("shareProcessNamespace: true"), nil},
		{"probes or lifecycle hooks", with("livenessProbe: {exec: {command: [a]}}"), nil},
		{"probes or lifecycle hooks", with("lifecycle: {preStop: {exec: {command: [a]}}}"), nil},
		{"subPathExpr", with("volumeMounts: [{name: v, mountPath: /v, subPathExpr: '$(A)'}]") + ", volumes: [{name: v}]", nil},
		{`wakeline.io/wrap is "false"`, plainStep + ", metadata: {annotations: {wakeline.io/wrap: 'false'}}", nil},
		{"the entrypoint of its image cannot be read", "container: {image: app, imagePullPolicy: Never}", nil},
		{"ARGO_DEBUG_PAUSE_AFTER", with("env: [{name: ARGO_DEBUG_PAUSE_AFTER, value: 'true'}]"), nil},
		{"its variable B has a valueFrom", with("env: [{name: A, value: '$(B)'}, {name: B, valueFrom: {secretKeyRef: {name: a, key: a}}}]"), nil},
		{"labelled workflows.argoproj.io/completed", plainStep + ", metadata: {labels: {pipelines.kubeflow.org/a: b}}", nil},
		{"its volume v shows metadata.annotations", plainStep + ", volumes: [{name: v, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.annotations}}]}}]", nil},
		{"its output p is on the volume v", claim + ", outputs: {parameters: [{name: p, valueFrom: {path: sub/p}}]}", nil},
		{"its output out is on the volume v", claim, func(r *pod.Request) { r.Outputs = []events.Artifact{stored("out", "/data")} }},
		{"its input in is on the volume v", claim, input},
		{"where its container cannot write", with("securityContext: {readOnlyRootFilesystem: true}"), input},
		{"it has artifacts or an archived log", "resource: {action: get}", input},
		{"larger than Linux allows", plainStep, func(r *pod.Request) { r.Template.Container.Args = []string{strings.Repeat("x", 200<<10)} }},
		{"a worker takes 1024 KiB", "script: {image: app, source: a}", func(r *pod.Request) { r.Template.Script.Source = strings.Repeat("x", 2<<20) }},
		{"its worker said so", plainStep, func(r *pod.Request) { r.Unshared = "its worker said so" }},
	} {
		for _, asks := range []string{inWorkflow, ""} {
			r, settings := step(t, asks, c.template), withWorkers
			settings.Workers.Reuse = spec.ReuseWorkflow
			if c.change != nil {
				c.change(&r)
			}
			shared, err := pod.Share(r, settings)
			require.NoError(t, err, c.want)
			assert.Nil(t, shared, c.want)
			own, err := pod.Build(r, settings)
			require.NoError(t, err, c.want)
			warnings := strings.Join(pod.Observe(own).Warnings, "\n")
			if asks != "" || r.Unshared != "" {
				assert.Regexp(t, "wakeline.io/reuse: the step has a pod of its own, since .*"+c.want, warnings)
			} else {
				assert.NotContains(t, warnings, "wakeline.io/reuse", "only the operator has asked")
			}
		}
	}
	share(t, step(t, inWorkflow, claim+", outputs: {parameters: [{name: p, valueFrom: {path: /data/subtle}}]}"))
}

func TestAResourceStepThatActsOnItsOwnPodGetsOne(t *testing.T) {
	for fields, shares := range map[string]bool{
		"flags: [pod, NAME]": false, "flags: [pods/NAME]": false, "flags: [po, NAME]": false,
		"manifest: '{kind: Pod, metadata: {name: NAME}}'":                      false,
		"manifest: '{kind: Job, metadata: {name: NAME, labels: {my-pod: a}}}'": true,
		"flags: [pod, other]": true,
	} {
		name := step(t, "", plainStep).Name
		shared, err := pod.Share(step(t, "", "resource: {action: get, "+strings.ReplaceAll(fields, "NAME", name)+"}"), withWorkers)
		require.NoError(t, err)
		assert.Equal(t, shares, shared != nil, fields)
	}
}

func TestNothingIsSharedWithoutACallback(t *testing.T) {
	r := step(t, inWorkflow, plainStep)
	assert.False(t, pod.MayShare(r.Template, r.Workflow.PodMetadata, pod.Settings{}))
	own, err := pod.Build(r, pod.Settings{})
	require.NoError(t, err)
	assert.Contains(t, pod.Observe(own).Warnings[0], "no --callback-url")
}

func TestShareAsksForAnEntrypointAsBuildDoes(t *testing.T) {
	_, err := pod.Share(step(t, inWorkflow, "container: {image: other}"), withWorkers)
	var needed *pod.EntrypointNeededError
	require.ErrorAs(t, err, &needed)
	assert.Equal(t, "other", needed.Query.Image)
}
