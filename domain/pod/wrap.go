package pod

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// OutputFiles are the outputs that the shim reads.
func OutputFiles(outputs spec.Outputs) []protocol.File {
	var files []protocol.File
	for _, output := range outputs.Parameters.Parameters {
		if from := output.ValueFrom; from != nil {
			files = append(files, protocol.File{Name: output.Name, Path: from.Path, Default: from.Default})
		}
	}
	return files
}

// reportsProgress goes by the template's text, since wrapping every step would slow all of them.
func reportsProgress(r Request) bool {
	if r.Template.Metadata.Annotations[spec.AnnotationProgress] != "" || r.Workflow.PodMetadata.Annotations[spec.AnnotationProgress] != "" {
		return true
	}
	text, _ := json.Marshal(r.Template) // It was decoded from a manifest.
	return bytes.Contains(text, []byte(protocol.ProgressVariable))
}

// wrapping is what the shim does in the step's containers.
type wrapping struct {
	Request
	Settings
	files    []protocol.File
	progress bool
	// containers are main, or a set's members. The reporter among them reports the outputs and saves the artifacts.
	containers []string
	reporter   string
}

func newWrapping(r Request, settings Settings) wrapping {
	containers := stepContainers(r.Template)
	return wrapping{
		Request: r, Settings: settings, files: OutputFiles(r.Template.Outputs), progress: reportsProgress(r),
		containers: containers, reporter: reporterOf(containers),
	}
}

func (w wrapping) saves() bool { return len(w.Outputs)+len(w.Logs) > 0 }

func (w wrapping) readsFiles() bool { return len(w.files) > 0 || w.saves() || w.progress }

func (w wrapping) wraps() bool {
	return w.CaptureResult || w.readsFiles() || w.Template.ContainerSet != nil
}

// wrapAll comes once the pod has all of its containers, among which the termination messages' room is shared.
func (w wrapping) wrapAll(podSpec *corev1.PodSpec) error {
	for i, name := range w.containers {
		container := containerOf(podSpec, name)
		if err := w.spellOutCommand(podSpec, container); err != nil {
			return err
		}
		instructions, err := w.instructions(i, container)
		if err != nil {
			return err
		}
		instructions.MessageBytes = messageBytes(len(podSpec.InitContainers) + len(podSpec.Containers))
		variables, err := carried(protocol.InstructionsVariable, instructions)
		if err != nil {
			return fmt.Errorf("outputs.parameters: %w", err)
		}
		container.Env = append(container.Env, variables...)
		if w.progress {
			// It comes first, so that the step's own variables can refer to it.
			container.Env = slices.Insert(container.Env, 0, corev1.EnvVar{Name: protocol.ProgressVariable, Value: protocol.ProgressPath})
		}
		if w.saves() || w.progress || instructions.Member != nil {
			mountOnce(podSpec, container, workMount, emptyDir())
		}
		program := protocol.ImagePath
		if name == w.reporter && w.saves() {
			program = transfer.ImagePath
			if err := w.addOutputs(podSpec, container); err != nil {
				return err
			}
		}
		container.Command = append([]string{w.Shim.reach(podSpec, container, program), "run"}, container.Command...)
	}
	return nil
}

func (w wrapping) spellOutCommand(podSpec *corev1.PodSpec, container *corev1.Container) error {
	if len(container.Command) > 0 {
		return nil
	}
	known, found := w.Entrypoints[container.Image]
	if !found {
		return &EntrypointNeededError{imageQuery(podSpec, container.Image, w.Owner.Namespace)}
	}
	container.Command = verbatim(known.Entrypoint...)
	if len(container.Args) == 0 {
		container.Args = verbatim(known.Cmd...)
	}
	return nil
}

func (w wrapping) instructions(index int, container *corev1.Container) (protocol.Instructions, error) {
	instructions := protocol.Instructions{MessagePath: cmp.Or(container.TerminationMessagePath, corev1.TerminationMessagePathDefault)}
	if _, isKept := w.Logs[container.Name]; isKept {
		instructions.LogPath = protocol.LogPath(container.Name)
	}
	reports := container.Name == w.reporter
	if reports {
		instructions.CaptureResult, instructions.Files = w.CaptureResult, w.files
		if w.progress {
			instructions.ProgressPath = protocol.ProgressPath
		}
		if w.Shim.CallbackURL != "" {
			instructions.UploadURL = strings.TrimSuffix(w.Shim.CallbackURL, "/") + UploadRoute + "/" + w.Owner.UID + "/" + w.Name
			instructions.Token = w.Shim.Token(w.Owner.UID, w.Name)
		}
	}
	set := w.Template.ContainerSet
	if set == nil {
		return instructions, nil
	}
	member := &protocol.Member{Name: container.Name, Folder: protocol.WorkFolder, Dependencies: set.Containers[index].Dependencies, Reports: reports}
	if reports && w.readsFiles() {
		member.Outlasts = slices.Delete(slices.Clone(w.containers), index, index+1)
	}
	if instructions.Member = member; set.RetryStrategy == nil {
		return instructions, nil
	}
	rules, faults := set.RetryStrategy.Rules(field.NewPath("containerSet", "retryStrategy"), false)
	member.Retries, member.RetryWait = rules.Retries, rules.Wait
	return instructions, faults.Err()
}

func (w wrapping) addOutputs(podSpec *corev1.PodSpec, reporter *corev1.Container) error {
	outputs := slices.Clone(w.Outputs)
	for _, container := range slices.Sorted(maps.Keys(w.Logs)) {
		log := w.Logs[container]
		log.Path, log.Archive = protocol.LogPath(container), unpacked
		outputs = append(outputs, log)
	}
	if err := addTransfers(podSpec, reporter, outputs, w.Owner, w.Settings); err != nil {
		return fmt.Errorf("outputs.artifacts: %w", err)
	}
	return nil
}

// messageBytes is what survives of a termination message. The kubelet shares 12 KiB evenly among a
// pod's containers, and webhooks may add a few.
func messageBytes(containers int) int {
	const forThePod, injected = 12 << 10, 4
	return forThePod / (containers + injected)
}

func imageQuery(podSpec *corev1.PodSpec, image, namespace string) ImageQuery {
	query := ImageQuery{
		Image: image, Namespace: namespace,
		ServiceAccount: cmp.Or(podSpec.ServiceAccountName, "default"),
		Architecture:   podSpec.NodeSelector[corev1.LabelArchStable],
	}
	for _, secret := range podSpec.ImagePullSecrets {
		query.PullSecrets = append(query.PullSecrets, secret.Name)
	}
	return query
}
