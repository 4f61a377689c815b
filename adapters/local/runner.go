// Package local runs pods as sandboxed processes on this machine, with its programs in place of the
// image. It is how a workflow is tried with no cluster. What it cannot honour, it refuses by name.
//
// Each pod is a folder and a supervisor process of its own. Like a pod on a cluster, it outlives Wakeline.
package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// Options are what the user says about local pods.
type Options struct {
	// Folder holds the pods. Executable is a program that acts as the shim and as the supervisor.
	Folder, Executable string
	// ArtifactFolder is the folder store, if there is one. It is all of this machine that a hostPath may name.
	ArtifactFolder string
	// Ignore names the fields that the user is content to run without.
	Ignore []string
	// ConfigMaps and Secrets stand in for a cluster's, in every namespace.
	ConfigMaps []corev1.ConfigMap
	Secrets    []corev1.Secret
	// Entrypoint consults the operator's table, since there is no image to ask.
	Entrypoint func(image string) (pod.Entrypoint, bool)
}

// Runner is a controller.Cluster of one machine.
type Runner struct {
	Options
	bubblewrap string

	mu   sync.Mutex
	pods map[types.NamespacedName]*localPod
	// unfinished are the pods that Watch still has to look after, oldest first.
	unfinished []*localPod
	wake       chan struct{}
}

// New finds the pods that an earlier process has left.
func New(options Options) (*Runner, error) {
	r := &Runner{Options: options, pods: map[types.NamespacedName]*localPod{}, wake: make(chan struct{}, 1)}
	var err error
	r.bubblewrap, err = findBubblewrap()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(options.Folder, objectsFolder), 0o700); err != nil {
		return nil, err
	}
	if options.ArtifactFolder != "" {
		if err := os.MkdirAll(options.ArtifactFolder, 0o700); err != nil {
			return nil, err
		}
	}
	folders, err := os.ReadDir(options.Folder)
	for _, entry := range folders {
		found := &localPod{folder: folder(filepath.Join(options.Folder, entry.Name()))}
		if found.folder.read(podFile, &found.pod) == nil {
			r.add(found)
		} else if entry.Name() != objectsFolder {
			err = errors.Join(err, found.folder.remove()) // It was being made or removed.
		}
	}
	return r, err
}

func findBubblewrap() (string, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return "", errors.New(
			"bubblewrap is not installed; install it with `sudo apt-get install bubblewrap` (Debian, Ubuntu), " +
				"`sudo dnf install bubblewrap` (Fedora, RHEL) or `sudo pacman -S bubblewrap` (Arch)",
		)
	}
	if said, err := exec.Command(program, append(isolation(), "true")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("bubblewrap cannot make a sandbox here, which needs user namespaces: %s", said)
	}
	return program, nil
}

// add needs the mutex, once others can reach the runner.
func (r *Runner) add(p *localPod) {
	r.pods[types.NamespacedName{Namespace: p.pod.Namespace, Name: p.pod.Name}] = p
	r.attend(p)
}

func (r *Runner) attend(p *localPod) {
	if !slices.Contains(r.unfinished, p) {
		r.unfinished = append(r.unfinished, p)
	}
	r.poke()
}

func (r *Runner) poke() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// CreatePod writes the pod's folder. Watch starts it.
func (r *Runner) CreatePod(_ context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if existing := r.pods[types.NamespacedName{Namespace: wanted.Namespace, Name: wanted.Name}]; existing != nil {
		if !pod.RefOf(wanted).Matches(existing.pod) {
			return nil, fmt.Errorf("pod %q of an earlier workflow of the same name still exists", wanted.Name)
		}
		return existing.pod, nil
	}
	p := &localPod{pod: wanted.DeepCopy()}
	p.pod.UID, p.pod.Spec.NodeName, p.pod.Status.Phase = types.UID(uuid.NewString()), "local", corev1.PodPending
	p.folder = folder(filepath.Join(r.Folder, string(p.pod.UID)))
	if err := writeIdentity(p); err != nil {
		return nil, errors.Join(err, p.folder.remove())
	}
	if err := r.prepare(p); err != nil {
		return nil, &controller.Refusal{Err: errors.Join(err, p.folder.remove()), Final: true}
	}
	r.add(p)
	return p.pod, nil
}

// find needs the mutex. It gives nil unless the pod is the one that ref means.
func (r *Runner) find(ref pod.Ref) *localPod {
	if p := r.pods[types.NamespacedName{Namespace: ref.Owner.Namespace, Name: ref.Name}]; p != nil && ref.Matches(p.pod) {
		return p
	}
	return nil
}

// FindPods gives the pods as their supervisors last wrote them.
func (r *Runner) FindPods(_ context.Context, owner pod.Owner, names []string) (found []*corev1.Pod, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		if p := r.find(pod.Ref{Owner: owner, Name: name}); p != nil {
			found = append(found, p.current())
		}
	}
	return found, nil
}

// StopPod asks the pod's supervisor to end it.
func (r *Runner) StopPod(_ context.Context, ref pod.Ref) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.find(ref); p != nil {
		return p.folder.write(stopFile, true)
	}
	return nil
}

// LabelPod does nothing, since nobody can read a local pod's labels.
func (r *Runner) LabelPod(context.Context, pod.Ref) error { return nil }

// DeletePod stops the pod. Watch removes its folder once it has ended.
func (r *Runner) DeletePod(_ context.Context, ref pod.Ref, _ bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.find(ref)
	if p == nil || p.pod.DeletionTimestamp != nil {
		return nil
	}
	deleting, grace := p.pod.DeepCopy(), pod.GracePeriod(p.pod)
	deleting.DeletionTimestamp = &metav1.Time{Time: time.Now().Add(grace)}
	deleting.DeletionGracePeriodSeconds = new(int64(grace.Seconds()))
	if err := errors.Join(p.folder.write(podFile, deleting), p.folder.write(stopFile, true)); err != nil {
		return err
	}
	p.pod = deleting
	r.attend(p)
	return nil
}

// ApplyBudget refuses, unless the user has said to do without.
func (r *Runner) ApplyBudget(context.Context, *policyv1.PodDisruptionBudget) error {
	if err := r.refuse([]string{"podDisruptionBudget"}); err != nil {
		return &controller.Refusal{Err: err}
	}
	return nil
}

// DeleteBudget has nothing to delete.
func (r *Runner) DeleteBudget(context.Context, pod.Ref) error { return nil }

// Inventory lists every pod.
func (r *Runner) Inventory(context.Context) (pods []*corev1.Pod, _ []pod.Ref, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pods {
		pods = append(pods, p.pod)
	}
	return pods, nil, nil
}

// ConfigMap gives one of those that the user has supplied, or nil.
func (r *Runner) ConfigMap(_ context.Context, _, name string) (*corev1.ConfigMap, error) {
	return r.configMap(name), nil
}

func (r *Runner) configMap(name string) *corev1.ConfigMap {
	if at := slices.IndexFunc(r.ConfigMaps, func(c corev1.ConfigMap) bool { return c.Name == name }); at >= 0 {
		return &r.ConfigMaps[at]
	}
	return nil
}

// Entrypoint knows only the operator's table.
func (r *Runner) Entrypoint(_ context.Context, query pod.ImageQuery) (pod.Entrypoint, error) {
	entrypoint, err := r.entrypoint(query.Image)
	if err != nil {
		return entrypoint, &controller.Refusal{Err: err, Final: true}
	}
	return entrypoint, nil
}

func (r *Runner) entrypoint(image string) (pod.Entrypoint, error) {
	entrypoint, listed := r.Options.Entrypoint(image)
	if !listed {
		return entrypoint, fmt.Errorf(
			"command: the local runner does not pull %s, so it cannot run its entrypoint; name a command", image)
	}
	return entrypoint, nil
}
