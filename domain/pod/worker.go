package pod

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

const (
	// MoverContainer loads and saves the artifacts of a worker's steps.
	MoverContainer = "wakeline-mover"
	// IdentityVolume has the token by which a worker proves which pod it is.
	IdentityVolume = "wakeline-identity"

	// identitySeconds is how long that token lasts. The kubelet renews it in time.
	identitySeconds = 3600
)

// What a pod's metadata says of its one step, and of its one workflow.
var (
	stepAnnotations = []string{spec.AnnotationNodeName, spec.AnnotationNodeID, spec.AnnotationProgress, annotationInputs}
	workflowLabels  = []string{spec.LabelWorkflow, LabelWorkflowUID, LabelShard}
)

// stepsOwnField reads a label or an annotation that the step's own pod would have, and its worker does not.
func (a *assembly) stepsOwnField(ref *corev1.ObjectFieldSelector) (value string, found bool) {
	if ref == nil {
		return "", false
	}
	kind, key, _ := strings.Cut(strings.TrimSuffix(ref.FieldPath, "']"), "['")
	switch {
	case kind == "metadata.annotations" && slices.Contains(stepAnnotations, key):
		return a.pod.Annotations[key], true
	case kind == "metadata.labels" && slices.Contains(workflowLabels, key):
		return a.pod.Labels[key], true
	}
	return "", false
}

// differsInWorker reports whether a field may have another value there than in the step's own pod. A worker's name is
// taken for the same: it is the name of the pod that the step is in.
func (a *assembly) differsInWorker(ref *corev1.ObjectFieldSelector) bool {
	if ref == nil || (strings.HasPrefix(ref.FieldPath, "metadata.labels") && a.reuseScope() != spec.ReuseNamespace) {
		return false
	}
	_, isSteps := a.stepsOwnField(ref)
	return isSteps || ref.FieldPath == "metadata.annotations" || ref.FieldPath == "metadata.labels"
}

// shared makes a worker of what the task has left of the pod, and names its pool by a hash of all that.
func (a *assembly) shared(task protocol.Task, reuse spec.Reuse) (*Shared, error) {
	s := &Shared{
		Pool:  events.Pool{NamespaceWide: reuse.Scope == spec.ReuseNamespace, Capacity: actionCapacity, Max: reuse.Max},
		Owner: a.Owner, Task: task, shape: a.pod, runsCommands: !a.written.RunsAction(), idle: reuse.Idle, settings: a.Settings,
	}
	if s.runsCommands {
		s.Pool.Capacity = 1
		if err := a.addCommandWorker(); err != nil {
			return nil, err
		}
	}
	a.addWorkerBasics()
	if err := a.patchHelpers(); err != nil {
		return nil, err
	}
	a.forgetStep(reuse)
	var err error
	s.Pool.ID, err = poolID(a.pod)
	if err != nil {
		return nil, err
	}
	if s.Pool.NamespaceWide {
		s.Owner = NamespaceOwner(a.Owner.Namespace, s.Pool.ID)
		maps.Copy(a.pod.Labels, s.Owner.labels(a.Installation))
	}
	markPool(a.pod, s.Pool)
	return s, nil
}

// addCommandWorker gives the same mounts to a container and to a script, which can then share a worker.
func (a *assembly) addCommandWorker() error {
	main := MainOf(a.spec)
	main.VolumeMounts = slices.DeleteFunc(main.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return mount.Name == scriptMount.Name
	})
	mountOnce(a.spec, main, scriptMount, emptyDir())
	mountOnce(a.spec, main, argoMount, emptyDir())
	main.Command = []string{a.Shim.reach(a.spec, main, protocol.ImagePath)}
	artifacts := slices.Concat(a.Inputs, a.storedArtifacts())
	if len(artifacts) == 0 {
		if !a.Shim.Owns(main.Image) {
			a.spec.InitContainers = []corev1.Container{a.bareInstaller(true, false)}
		}
		return nil
	}
	a.spec.InitContainers = []corev1.Container{a.bareInstaller(true, true)}
	mover := a.besideStep(MoverContainer, main)
	mover.Resources = a.Shim.saverResources(a.spec, main)
	mover.Command = []string{a.Shim.reach(a.spec, &mover, transfer.ImagePath), "serve"}
	mover.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	mountOnce(a.spec, main, workMount, emptyDir())
	mountOnce(a.spec, &mover, workMount, emptyDir())
	if err := openStores(a.spec, &mover, artifacts, a.Owner, a.Settings); err != nil {
		return fmt.Errorf("artifacts: %w", err)
	}
	sortSecrets(mover.Env, transfer.SecretPrefix)
	a.spec.Containers = slices.Insert(a.spec.Containers, 0, mover)
	return nil
}

func (a *assembly) addWorkerBasics() {
	main := MainOf(a.spec)
	main.Command = append(main.Command, "work")
	main.TerminationMessagePolicy = "" // Its log has other steps' output, which must not become a lost step's message.
	if a.Shim.CallbackCA != "" {
		main.Env = append(main.Env, corev1.EnvVar{Name: protocol.CallbackCAVariable, Value: a.Shim.CallbackCA})
	}
	token := &corev1.ServiceAccountTokenProjection{
		Audience: protocol.IdentityAudience, ExpirationSeconds: new(int64(identitySeconds)), Path: path.Base(protocol.IdentityPath),
	}
	mountOnce(a.spec, main, corev1.VolumeMount{Name: IdentityVolume, MountPath: protocol.IdentityFolder, ReadOnly: true},
		corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{ServiceAccountToken: token}}}})
	if grace := GracePeriod(a.pod); grace > 0 {
		a.spec.TerminationGracePeriodSeconds = new(int64(grace.Seconds()) + savingSeconds)
	}
	slices.SortStableFunc(a.spec.Volumes, func(a, b corev1.Volume) int { return strings.Compare(a.Name, b.Name) })
}

// forgetStep leaves the metadata that the pool's steps have in common. Its settings are spelt out, so that they count
// towards its ID by what they mean.
func (a *assembly) forgetStep(reuse spec.Reuse) {
	a.pod.Name = ""
	for _, key := range stepAnnotations {
		delete(a.pod.Annotations, key)
	}
	if reuse.Scope == spec.ReuseNamespace {
		for _, key := range workflowLabels {
			delete(a.pod.Labels, key)
		}
	}
	a.pod.Annotations[spec.AnnotationReuse] = string(reuse.Scope)
	a.pod.Annotations[spec.AnnotationReuseMax] = strconv.Itoa(reuse.Max)
	a.pod.Annotations[spec.AnnotationReuseIdle] = reuse.Idle.String()
}

// Worker makes the pod of one of the pool's slots.
func (s *Shared) Worker(slot int) (*corev1.Pod, error) {
	pod, shim := s.shape.DeepCopy(), s.settings.Shim
	pod.Name = WorkerName(s.Owner, s.Pool.ID, slot)
	worker := protocol.Worker{
		URL:          strings.TrimSuffix(shim.CallbackURL, "/") + path.Join(protocol.WorkerRoute, s.Owner.Namespace, s.Owner.UID, pod.Name),
		Token:        shim.WorkerToken(s.Owner.UID, pod.Name),
		Capacity:     s.Pool.Capacity,
		Idle:         s.idle,
		MaxAge:       cmp.Or(s.settings.Workers.MaxAge, DefaultWorkerMaxAge),
		GraceSeconds: int64(GracePeriod(pod).Seconds()),
	}
	if s.runsCommands {
		worker.Container = describeContainer(&pod.Spec)
	}
	variables, err := carried(protocol.WorkerVariable, worker)
	if err != nil {
		return nil, err
	}
	main := MainOf(&pod.Spec)
	main.Env = append(main.Env, variables...)
	return pod, checkSizes(pod)
}

func describeContainer(podSpec *corev1.PodSpec) protocol.Container {
	main := MainOf(podSpec)
	described := protocol.Container{MessagePath: main.TerminationMessagePath, HasMover: named(podSpec.Containers, MoverContainer) != nil}
	for _, mount := range main.VolumeMounts {
		if isEmptyDir(podSpec, mount.Name) && !mount.ReadOnly {
			described.EmptyDirs = append(described.EmptyDirs, path.Join("/", mount.MountPath))
		}
	}
	for _, variable := range main.Env {
		described.Declared = append(described.Declared, variable.Name)
	}
	for _, from := range main.EnvFrom {
		described.DeclaredPrefixes = append(described.DeclaredPrefixes, from.Prefix)
	}
	return described
}
