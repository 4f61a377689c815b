package pod_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

func words(c corev1.Container) []string { return append(c.Command, c.Args...) }

func TestEveryContainerHasTheShimAsItsFirstProcess(t *testing.T) {
	r := request(t, "{}", "{container: {image: app, command: [a]}, initContainers: [{name: first, command: [b]}], sidecars: [{name: side, image: app}]}")
	built := build(t, r)
	assert.Equal(t, []string{spec.ShimContainer, "first"}, names(built.Spec.InitContainers))
	assert.Equal(t, []string{"main", "side"}, names(built.Spec.Containers))
	assert.Nil(t, built.Spec.ShareProcessNamespace)
	assert.Nil(t, built.Spec.TerminationGracePeriodSeconds)
	for name, command := range map[string]string{"main": "a", "first": "b", "side": "work"} {
		assert.Equal(t, []string{protocol.InstalledPath, "run", command}, words(container(t, built, name)))
		assert.Equal(t, name == "main", instructions(t, built, name).Token != "", name)
	}
}

func TestTheShimWrapsTheImagesOwnCommand(t *testing.T) {
	r := request(t, "{imagePullSecrets: [{name: own}]}", "{container: {image: other}}")
	query := pod.ImageQuery{Image: "other", Namespace: "team", ServiceAccount: "default", PullSecrets: []string{"own"}}
	_, err := pod.Build(r, pod.Settings{})
	require.Equal(t, &pod.EntrypointNeededError{Query: query, Optional: true}, err)

	r.Entrypoints["other"] = pod.Entrypoint{Entrypoint: []string{"sh", "-c"}, Cmd: []string{"echo $(date)"}}
	assert.Equal(t, []string{protocol.InstalledPath, "run", "sh", "-c", "echo $$(date)"}, words(container(t, build(t, r), "main")))

	r.Entrypoints["other"], r.CaptureResult = pod.Entrypoint{Problem: "denied"}, true
	_, err = pod.Build(r, pod.Settings{})
	assert.Equal(t, &pod.EntrypointNeededError{Query: query}, err, "outputs cannot do without")
}

func TestAStepRunsUnwrappedRatherThanFail(t *testing.T) {
	for template, warning := range map[string]string{
		"{container: {image: private}}":                                                   "the entrypoint of private cannot be read: access denied",
		"{container: {image: app, imagePullPolicy: Never}}":                               "its imagePullPolicy is Never",
		"{container: {image: app}, metadata: {annotations: {wakeline.io/wrap: 'false'}}}": "",
	} {
		r := request(t, "{}", template)
		r.Entrypoints["private"] = pod.Entrypoint{Problem: "access\ndenied"}
		built := build(t, r)
		main := container(t, built, "main")
		assert.Empty(t, main.Command)
		assert.Empty(t, built.Spec.InitContainers)
		assert.Equal(t, new(true), built.Spec.ShareProcessNamespace, "or it would ignore SIGTERM")
		assert.Equal(t, "job", variable(main, "ARGO_WORKFLOW_NAME").Value)
		if warnings := pod.Observe(built).Warnings; warning == "" {
			assert.Empty(t, warnings)
		} else if assert.Len(t, warnings, 1) {
			assert.Contains(t, warnings[0], warning)
		}
	}
}

func TestAPlainStepsInstallerHasOnlyItsVolume(t *testing.T) {
	built := build(t, request(t, "{}", "{name: work, container: {image: app, command: [echo, $(HOME)]}}"))
	installer := container(t, built, spec.ShimContainer)
	assert.Empty(t, installer.Env)
	assert.Len(t, installer.VolumeMounts, 1)
	assert.Nil(t, installer.SecurityContext)
	assert.JSONEq(t,
		`{"name": "work", "container": {"name": "", "image": "app", "command": ["echo", "$(HOME)"], "resources": {}}}`,
		string(instructions(t, built, "main").Template))

	built = build(t, request(t, "{}", "{container: {image: app, command: [a]}, sidecars: [{name: side, image: app}]}"))
	assert.NotEmpty(t, variable(container(t, built, spec.ShimContainer), protocol.TemplateVariable).Value)
	assert.Empty(t, instructions(t, built, "main").Template)
}

func TestContainersHaveArgosVariablesAndFolder(t *testing.T) {
	r := request(t, "{podSpecPatch: 'terminationGracePeriodSeconds: 7'}", `{name: work, initContainers: [{name: first}], sidecars: [{name: side}],
		container: {env: [{name: MINE, value: $(ARGO_NODE_ID)}, {name: ARGO_DEADLINE, value: own}]}}`)
	r.NodeID, r.Deadline, r.Archive = "job-7", time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), stored("folder", "").Location
	built := build(t, r)
	for _, name := range []string{"first", "main", "side"} {
		each := container(t, built, name)
		for key, want := range map[string]string{
			"ARGO_CONTAINER_NAME": name, "ARGO_NODE_ID": "job-7", "ARGO_WORKFLOW_NAME": "job", "ARGO_INCLUDE_SCRIPT_OUTPUT": "false",
			"ARGO_PROGRESS_FILE": "/var/run/argo/progress", "ARGO_TERMINATION_GRACE_PERIOD_SECONDS": "7",
		} {
			assert.Equal(t, want, instructions(t, built, name).Variables[key], "%s of %s", key, name)
			assert.Equal(t, name == "main", variable(each, key).Value == want, "only main has the kubelet expand one")
		}
		assert.Contains(t, each.VolumeMounts, corev1.VolumeMount{Name: "wakeline-argo", MountPath: "/var/run/argo"})
	}
	assert.Equal(t, "2030-01-02T03:04:05Z", instructions(t, built, "side").Variables["ARGO_DEADLINE"])
	assert.Equal(t, "own", variable(container(t, built, "main"), "ARGO_DEADLINE").Value)
	shown := carried[spec.Template](t, container(t, built, "first"), "ARGO_TEMPLATE")
	assert.Equal(t, []string{"work", "folder"}, []string{shown.Name, shown.ArchiveLocation.S3.Key})
}

func TestAScriptTravelsInNoAnnotation(t *testing.T) {
	for _, source := range []string{"secret", strings.Repeat("secret", 200<<10)} {
		built := build(t, request(t, "{}", "{script: {image: app, command: [sh], source: "+source+"}, sidecars: [{name: side, mirrorVolumeMounts: true}]}"))
		for name, value := range built.Annotations {
			assert.NotContains(t, value, "secret", name)
		}
		assert.NotEmpty(t, variable(built.Spec.InitContainers[0], protocol.ScriptVariable+"_0").Value)
		assert.Equal(t, []string{protocol.InstalledPath, "run", "sh", protocol.ScriptPath}, words(container(t, built, "main")))
		assert.Equal(t, protocol.ScriptFolder, container(t, built, "side").VolumeMounts[0].MountPath)
	}
}

func TestAnArgumentThatLinuxWouldRefuseBecomesAFile(t *testing.T) {
	r, large := request(t, "{}", "{container: {command: [a, b]}}"), strings.Repeat("x", 128<<10)
	r.Template.Container.Args = []string{"small", large}
	built := build(t, r)
	assert.Equal(t, []string{"small", "@/tmp/argo_arg_2.txt"}, container(t, built, "main").Args)
	assert.Contains(t, pod.Observe(built).Warnings[0], "args[1] is larger than Linux allows")
}

func TestInputsBelongToTheStepsOwnUser(t *testing.T) {
	const one, adopted, two = "the installer", "the installer, and adopted", "a loader"
	for _, c := range []struct{ workflow, template, user, want string }{
		{"{}", "container: {image: app, securityContext: {runAsUser: 5}}", "", one},
		{"{securityContext: {runAsUser: 0}}", "container: {image: app}", "1000", one},
		{"{}", "container: {image: app}", "", adopted},
		{"{}", "container: {image: app}", "root:root", adopted},
		{"{}", "container: {image: app}", "1000", two},
		{"{}", "container: {image: app}", "jovyan", two},
		{"{}", "container: {image: app, securityContext: {capabilities: {drop: [ALL]}}}", "", two},
		{"{}", "container: {image: app}, initContainers: [{name: first}]", "", two},
		{"{}", "container: {image: app, volumeMounts: [{name: v, mountPath: /in}]}, volumes: [{name: v}]", "", two},
		{"{}", "container: {image: app}, metadata: {annotations: {wakeline.io/wrap: 'false'}}", "", two},
	} {
		r := request(t, c.workflow, "{"+c.template+"}")
		r.Inputs, r.Entrypoints["app"] = []events.Artifact{stored("a", "/in/a")}, pod.Entrypoint{Cmd: []string{"work"}, User: &c.user}
		built := build(t, r)
		loads, main, got := built.Spec.InitContainers[0], container(t, built, "main"), one
		if variable(loads, transfer.PlanVariable).Value == "" {
			loads, got = container(t, built, pod.LoaderContainer), two
			assert.Equal(t, "app", loads.Image)
		} else if len(instructions(t, built, "main").Adopt) > 0 {
			got = adopted
		}
		assert.Equal(t, c.want, got, "%+v", c)
		if got != adopted {
			assert.Equal(t, main.SecurityContext, loads.SecurityContext, "%+v", c)
		}
		assert.NotNil(t, variable(loads, transfer.SecretVariable(accessKey)).ValueFrom)
	}
}

func TestInputsAreMountedUnlessAVolumeIsThere(t *testing.T) {
	r := request(t, "{}", `{volumes: [{name: data}], initContainers: [{name: first, mirrorVolumeMounts: true}], sidecars: [{name: apart}],
		container: {image: app, volumeMounts: [{name: data, mountPath: /data/, subPathExpr: $(PART), readOnly: true}],
		env: [{name: HTTP_PROXY, value: own}, {name: DAY, value: "7"}, {name: PART, value: day-$(DAY)}]}}`)
	r.Inputs = []events.Artifact{raw("inner", "/src/inner", "$(HOME)"), stored("outer", "/src"), stored("kept", "/data/kept"), raw("near", "/database", "")}
	built := build(t, r)
	require.Equal(t, []string{spec.ShimContainer, pod.LoaderContainer, "first"}, names(built.Spec.InitContainers))
	loader := container(t, built, pod.LoaderContainer)
	assert.Contains(t, loader.VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: "/data", SubPathExpr: "$(PART)"})
	assert.Equal(t, *decode[[]corev1.EnvVar](t, `[{name: DAY, value: "7"}, {name: PART, value: day-$(DAY)}]`), loader.Env[:2])
	assert.Len(t, loader.Env, 4, "the plan, and a credential that is passed once")
	plan := carried[transfer.Plan](t, loader, transfer.PlanVariable)
	assert.Equal(t, raw("inner", "/.wakeline-work/input-0", "$(HOME)"), plan.Artifacts[0])
	assert.Equal(t, "/data/kept", plan.Artifacts[2].Path)

	mounts := *decode[[]corev1.VolumeMount](t, `[{name: wakeline-work, mountPath: /database, subPath: input-3},
		{name: wakeline-work, mountPath: /src, subPath: input-1}, {name: wakeline-work, mountPath: /src/inner, subPath: input-0}]`)
	assert.Equal(t, mounts, container(t, built, "main").VolumeMounts[2:5])
	assert.Subset(t, container(t, built, "first").VolumeMounts, mounts)
	assert.NotContains(t, container(t, built, "apart").VolumeMounts, mounts[0])
}

func TestWakelinesContainersNameNoUserThatTheStepDoesNot(t *testing.T) {
	for _, template := range []string{"{container: {image: app}}", "{http: {url: here}}", "{resource: {action: get}}"} {
		r := request(t, "{}", template)
		r.Inputs, r.Outputs = []events.Artifact{stored("in", "/in")}, []events.Artifact{stored("out", "/out")}
		built := build(t, r)
		for _, each := range append(built.Spec.InitContainers, built.Spec.Containers...) {
			assert.True(t, each.SecurityContext == nil || each.SecurityContext.RunAsUser == nil, "%s of %s", each.Name, template)
		}
	}
	const own = "{runAsUser: 1000680000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}"
	built := build(t, request(t, "{}", "{container: {securityContext: "+own+", privileged: true}}}"))
	want := decode[corev1.SecurityContext](t, own+", allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}")
	assert.Equal(t, want, built.Spec.InitContainers[0].SecurityContext)
}

func TestTheResourcesOfWakelinesContainersFollowTheSteps(t *testing.T) {
	for _, c := range []struct{ step, installer, saver string }{
		{"{}", "{}", "{}"},
		{"{requests: {cpu: 4, memory: 8Gi}}", "{requests: {cpu: 4, memory: 8Gi}}", "{requests: {cpu: 100m, memory: 64Mi}}"},
		{"{limits: {memory: 16Mi, nvidia.com/gpu: 1}}", "{limits: {memory: 64Mi}}", "{requests: {memory: 16Mi}, limits: {memory: 256Mi}}"},
		{"{limits: {cpu: 2, memory: 1Gi}}", "{limits: {cpu: 2, memory: 1Gi}}", "{limits: {cpu: 500m, memory: 256Mi}}"},
		{"{limits: {ephemeral-storage: 1Mi}}", "{limits: {ephemeral-storage: 33Mi}}", "{}"},
	} {
		r := request(t, "{}", "{container: {resources: "+c.step+"}}")
		r.Outputs = []events.Artifact{stored("out", "/out")}
		built := build(t, r)
		for name, want := range map[string]string{spec.ShimContainer: c.installer, pod.SaverContainer: c.saver} {
			got := container(t, built, name).Resources
			assert.JSONEq(t, asJSON(t, decode[corev1.ResourceRequirements](t, want)), asJSON(t, got), "%s beside %s", name, c.step)
		}
	}
}

func TestAPatchForArgosContainersReachesWakelines(t *testing.T) {
	const patch = `{podSpecPatch: '{initContainers: [{name: init, env: [{name: A, value: a}]}],
		containers: [{name: wait, image: argoexec, resources: {requests: {memory: 1Gi}}, volumeMounts: [{name: ca, mountPath: /ca}]}]}', volumes: [{name: ca}]}`
	r := request(t, patch, "{container: {image: app, resources: {limits: {memory: 64Mi}}}}")
	plain := build(t, r)
	assert.Equal(t, []string{"main"}, names(plain.Spec.Containers))
	assert.Equal(t, []string{"podSpecPatch: the part for wait does nothing in this step, whose pod needs no such container"}, pod.Observe(plain).Warnings)

	r.Inputs, r.Outputs = []events.Artifact{stored("in", "/in")}, []events.Artifact{stored("out", "/out")}
	built := build(t, r)
	require.Equal(t, []string{spec.ShimContainer, pod.LoaderContainer}, names(built.Spec.InitContainers))
	for _, each := range built.Spec.InitContainers {
		assert.Equal(t, "a", variable(each, "A").Value)
	}
	saver := container(t, built, pod.SaverContainer)
	assert.Equal(t, []string{"app", "1Gi", "1Gi"}, []string{saver.Image, saver.Resources.Requests.Memory().String(), saver.Resources.Limits.Memory().String()})
	assert.Contains(t, saver.VolumeMounts, corev1.VolumeMount{Name: "ca", MountPath: "/ca"})
	assert.Contains(t, pod.Observe(built).Warnings[0], "the image for wait is not used")

	own := build(t, request(t, "{podSpecPatch: 'initContainers: [{name: init, workingDir: /w}]'}", "{container: {}, initContainers: [{name: init}]}"))
	assert.Equal(t, "/w", container(t, own, "init").WorkingDir)
}

func TestAWindowsStepGetsNoLinuxProgram(t *testing.T) {
	const byAffinity = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
		{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}]}}}`
	for _, placed := range []string{"nodeSelector: {kubernetes.io/os: windows}", "podSpecPatch: 'os: {name: windows}'", byAffinity} {
		built := build(t, request(t, "{"+placed+"}", "{container: {image: unknown}}"))
		assert.Equal(t, []int{0, 0, 0}, []int{len(built.Spec.InitContainers), len(built.Spec.Volumes), len(built.Spec.Containers[0].Command)})
		assert.Nil(t, built.Spec.ShareProcessNamespace)
		for template, field := range map[string]string{
			"{script: {source: x}}": "script", "{http: {url: here}}": "http",
			"{container: {}, outputs: {parameters: [{name: p, valueFrom: {path: p}}]}}": "outputs.parameters",
		} {
			_, err := pod.Build(request(t, "{"+placed+"}", template), pod.Settings{})
			assert.EqualError(t, err, field+": "+spec.NotOnWindows)
		}
	}
}

func TestTheRoomForAReportIsCorrectedAfterAdmission(t *testing.T) {
	r := request(t, "{}", "{container: {}}")
	admitted := func(wanted *corev1.Pod, injected int) map[string]string {
		created := wanted.DeepCopy()
		created.Spec.Containers = append(created.Spec.Containers, make([]corev1.Container, injected)...)
		return pod.RoomAfterAdmission(wanted, created)
	}
	assert.Empty(t, admitted(build(t, r), 9), "it has nothing to report")
	r.CaptureResult = true
	assert.Equal(t, 2048, instructions(t, build(t, r), "main").MessageBytes)
	assert.Empty(t, admitted(build(t, r), 4))
	assert.Equal(t, map[string]string{"wakeline.io/message-bytes": "1024"}, admitted(build(t, r), 9))
}

func TestOnlyThePodsOwnKeyIsTaken(t *testing.T) {
	built := build(t, request(t, "{}", "{container: {}}"))
	assert.ErrorIs(t, pod.CheckKey(built, "key"), pod.ErrKeyUnknown)
	exit := &corev1.ContainerStateTerminated{Message: protocol.Fingerprint("key")}
	built.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: spec.ShimContainer, State: corev1.ContainerState{Terminated: exit}}}
	assert.NoError(t, pod.CheckKey(built, "key"))
	for _, readable := range []string{"", exit.Message, instructions(t, built, "main").Token} {
		assert.ErrorIs(t, pod.CheckKey(built, readable), pod.ErrWrongKey)
	}
	assert.NotContains(t, asJSON(t, built), pod.Shim{}.KeylessToken("uid", "job-1"))
}
