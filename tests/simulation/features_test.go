package simulation

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	semaphoreLimit  = 2
	storedSemaphore = "stored"
	cacheName       = "cache"
)

func (w *world) generatePolicy() controller.Policy {
	bucket := events.S3Bucket{Endpoint: "s3", Bucket: "bucket"}
	return controller.Policy{
		Repository: events.Repository{Location: events.Location{S3: &events.S3{S3Bucket: bucket}}, ArchiveLogs: w.chance(0.05)},
		LogBytes:   pick(w, 0, 0, 100), Parallelism: pick(w, 0, 0, 0, 0, 0, 1, 2), NamespaceParallelism: pick(w, 0, 0, 0, 0, 0, 0, 1),
	}
}

func (g *generator) addSettings(s *spec.WorkflowSpec) {
	if g.chance(0.15) {
		s.Synchronization = &spec.Synchronization{Mutexes: []spec.Mutex{{Name: "whole"}}}
	}
	if g.chance(0.2) {
		s.Priority = new(pick[int32](g.world, -1, 1))
	}
	if g.chance(0.05) {
		s.Suspend = new(true)
	}
	if g.chance(0.15) {
		s.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "work"}}}
		s.VolumeClaimGC = &spec.VolumeClaimGC{Strategy: pick(g.world, spec.OnWorkflowSuccess, spec.OnWorkflowCompletion)}
	}
	if g.chance(0.5) {
		s.ArtifactGC = &spec.WorkflowArtifactGC{ForceFinalizerRemoval: g.chance(0.2)}
		s.ArtifactGC.Strategy = pick(g.world, spec.OnWorkflowCompletion, spec.OnWorkflowDeletion)
	}
	if g.chance(0.1) {
		s.Metrics = timed("{{workflow.duration}}")
		s.PodMetadata.Labels = spec.Union(s.PodMetadata.Labels, map[string]string{spec.LabelCompleted: "false"})
		s.WorkflowMetadata = &spec.WorkflowMetadata{LabelsFrom: map[string]spec.LabelFrom{"library": {Expression: "workflow.parameters.library"}}}
		s.WorkflowMetadata.Annotations = map[string]string{"run": "{{workflow.name}}"}
	}
}

func timed(duration string) *spec.Metrics {
	return &spec.Metrics{Prometheus: []spec.Metric{{Name: "seconds", Help: "How long.", Gauge: &spec.Gauge{Value: duration, Realtime: true}}}}
}

func (g *generator) suspendTemplate() spec.Template {
	t := spec.Template{Suspend: &spec.Suspend{Duration: pick(g.world, "", "5s")}}
	t.Outputs.Parameters.Parameters = []spec.Parameter{{Name: "out", ValueFrom: &spec.ValueFrom{Supplied: &struct{}{}, Default: new("default")}}}
	return t
}

// vary makes some containers into other kinds of pod.
func (g *generator) vary(t *spec.Template) {
	g.askForReuse(t)
	switch g.random.IntN(16) {
	case 0, 1:
		t.Daemon, t.Outputs, t.Metadata.Annotations[annotationServes] = new(true), spec.Outputs{}, "true"
		delete(t.Metadata.Annotations, annotationSidecar)
		// One that fails after it was ready may be dismissed first, or fail what has begun to use it.
		if g.benign {
			delete(t.Metadata.Annotations, annotationFails)
		}
	case 2:
		first, main := spec.Member{Container: *t.Container}, spec.Member{Container: *t.Container, Dependencies: []string{"first"}}
		first.Name, main.Name = "first", spec.MainContainer
		t.Container, t.ContainerSet, t.Outputs = nil, &spec.ContainerSet{Containers: []spec.Member{main, first}}, spec.Outputs{}
	case 3:
		t.Container, t.Outputs = nil, spec.Outputs{}
		t.Resource = &spec.Resource{Action: "create", SetOwnerReference: true, Manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a}}"}
	case 4:
		t.Container, t.Outputs, t.HTTP = nil, spec.Outputs{}, &spec.HTTP{URL: "http://service"}
	case 5:
		t.Metadata.Annotations[spec.AnnotationProgress] = "0/3"
	case 6, 7, 8, 9:
		t.Outputs.Artifacts = []spec.Artifact{{Name: "file", Path: "/file"}}
		t.Inputs.Artifacts = []spec.Artifact{{Name: "file", Path: "/in", Optional: true}}
		if g.chance(0.5) {
			keyByGlobal(t)
		}
	case 10:
		t.Container, t.Outputs, t.Plugin = nil, spec.Outputs{}, spec.Plugin{"hello": {}}
	}
}

// addFeatures takes locks from the outside in, each level its own, so that no seed deadlocks by itself.
func (g *generator) addFeatures(t *spec.Template, depth int) {
	if t.IsDaemon() {
		return
	}
	limit := &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}, Key: "limit"}
	mutex, semaphore := []spec.Mutex{{Name: "leaf"}}, []spec.Semaphore{{ConfigMapKeyRef: limit}}
	stored := []spec.Semaphore{{Database: &spec.StoredLimit{Key: storedSemaphore}}}
	switch {
	case t.RunsPod() && g.chance(0.25):
		t.Synchronization = pick(g.world, &spec.Synchronization{Mutexes: mutex}, &spec.Synchronization{Semaphores: semaphore},
			&spec.Synchronization{Semaphores: stored}, &spec.Synchronization{Mutexes: mutex, Semaphores: semaphore})
	case !t.RunsPod() && !g.inHook && g.chance(0.2):
		t.Synchronization = &spec.Synchronization{Mutexes: []spec.Mutex{{Name: fmt.Sprint("level-", depth)}}}
	}
	if g.chance(0.1) {
		t.Memoize = &spec.Memoize{Key: pick(g.world, "a", "b", "{{=len(inputs.parameters.mode)}}"), MaxAge: pick(g.world, "", "10s")}
		t.Memoize.Cache.ConfigMap.Name = cacheName
	}
	if g.chance(0.05) {
		t.Metrics = timed("{{duration}}")
	}
}
