package pod

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
)

// AnnotationWrap set to "false" leaves the shim out of every container that has no outputs.
const AnnotationWrap = "wakeline.io/wrap"

// savingSeconds are added to the grace period of a pod that has outputs, so that those are saved even if the command
// has to be killed.
const savingSeconds = 30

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

// chooseWrapped names the containers that the shim can run in, and spells their commands out.
func (a *assembly) chooseWrapped() (names []string, err error) {
	for _, container := range a.userContainers() {
		isStep := slices.Contains(a.steps, container.Name)
		isNeeded := isStep && (a.hasOutputs() || a.Template.ContainerSet != nil)
		// An action's program minds its signals itself.
		isWanted := a.pod.Annotations[AnnotationWrap] != "false" && !a.written.RunsAction()
		if !isNeeded && !isWanted {
			continue
		}
		problem, err := a.spellOutCommand(container, !isNeeded)
		if err != nil {
			return nil, err
		}
		if problem == "" {
			names = append(names, container.Name)
			continue
		}
		a.warn(
			"container %s runs without the shim, so SIGTERM reaches only its first process, "+
				"and it has no progress and no debug pauses; "+
				"give it a command, since the entrypoint of %s cannot be read: %s",
			container.Name,
			container.Image,
			expression.Abbreviate(problem),
		)
	}
	if !slices.Contains(names, a.reporter) && !a.written.RunsAction() {
		shareProcesses(a.spec)
	}
	return names, nil
}

// shareProcesses keeps the user's command from being process 1, which ignores SIGTERM and reaps no orphans.
func shareProcesses(podSpec *corev1.PodSpec) {
	if podSpec.ShareProcessNamespace == nil && !podSpec.HostPID {
		podSpec.ShareProcessNamespace = new(true)
	}
}

func (a *assembly) spellOutCommand(container *corev1.Container, optional bool) (problem string, err error) {
	if len(container.Command) > 0 {
		return "", nil
	}
	image, err := a.imageOf(container, optional)
	if err != nil || image.Problem != "" {
		return image.Problem, err
	}
	container.Command = verbatim(image.Entrypoint...)
	if len(container.Args) == 0 {
		container.Args = verbatim(image.Cmd...)
	}
	return "", nil
}

func isWrapped(container corev1.Container) bool {
	words := container.Command
	return len(words) > 1 && words[1] == "run" && (words[0] == protocol.InstalledPath || words[0] == protocol.ImagePath)
}

// wrapping is what the shim does in the user's containers.
type wrapping struct {
	*assembly
	// grace is as the manifest has it.
	grace  time.Duration
	adopt  []string
	saving *protocol.Saving
	// inWorker says that reports go in the worker's calls.
	inWorker bool
}

// wrapAll comes once the pod has all of its containers, among which the termination messages' room is shared.
func (w wrapping) wrapAll(names []string) error {
	for _, name := range names {
		container := containerOf(w.spec, name)
		instructions, err := w.instructions(container)
		if err != nil {
			return err
		}
		instructions.LargeArguments = w.offloadArguments(container)
		if w.shimWritesTemplate(names) {
			instructions.Template = w.shownTemplate()
		}
		if err := w.instruct(container, instructions); err != nil {
			return err
		}
		if instructions.Saving != nil || instructions.Member != nil {
			mountOnce(w.spec, container, workMount, emptyDir())
		}
		container.Command = append([]string{w.Shim.reach(w.spec, container, protocol.ImagePath), "run"}, container.Command...)
	}
	if w.hasOutputs() && w.grace > 0 {
		w.spec.TerminationGracePeriodSeconds = new(int64(w.grace.Seconds()) + savingSeconds)
	}
	return nil
}

func (w wrapping) instruct(container *corev1.Container, instructions protocol.Instructions) error {
	variables, err := carried(protocol.InstructionsVariable, instructions)
	if err != nil {
		return fmt.Errorf("container %s: its outputs and its largest arguments have %w", container.Name, err)
	}
	container.Env = append(container.Env, variables...)
	if instructions.UploadURL != "" && w.Shim.CallbackCA != "" {
		container.Env = append(container.Env, corev1.EnvVar{Name: protocol.CallbackCAVariable, Value: w.Shim.CallbackCA})
	}
	if instructions.MessagePath != "" && w.hasOutputs() {
		container.Env = append(container.Env, messageBytesVariable())
	}
	return nil
}

func (w wrapping) instructions(container *corev1.Container) (protocol.Instructions, error) {
	instructions := protocol.Instructions{
		Folder:       protocol.ContainerFolder(container.Name),
		GraceSeconds: int64(w.grace.Seconds()),
		Variables:    w.argoVariables(container.Name),
	}
	index := slices.Index(w.steps, container.Name)
	if index < 0 {
		return instructions, nil
	}
	instructions.MessagePath = cmp.Or(container.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	instructions.MessageBytes = assumedMessageBytes(w.spec)
	instructions.LogAsMessage = container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError
	if _, isKept := w.Logs[container.Name]; isKept {
		instructions.LogPath = protocol.LogPath(container.Name)
	}
	if container.Name == w.reporter {
		w.addReporting(&instructions)
		instructions.CaptureResult = w.CaptureResult
		if len(w.Plugins) > 0 {
			instructions.ReportPath = pluginReportPath
		}
		if w.written.RunsAction() {
			instructions.ResultBytes = protocol.MaxActionResultBytes
		}
		instructions.ProgressPath = protocol.ProgressPath
		instructions.Adopt = w.adopt
		instructions.Announces = instructions.UploadURL != "" && !w.Shim.NoAnnouncements && mayAnnounce(w.pod)
	}
	if w.Template.ContainerSet == nil {
		return instructions, nil
	}
	var err error
	instructions.Member, err = w.member(index)
	return instructions, err
}

// addReporting is for the reporter, and for the saver, which may have to stand in for it.
func (w wrapping) addReporting(instructions *protocol.Instructions) {
	instructions.Files, instructions.Saving = w.files, w.saving
	if w.Shim.CallbackURL != "" && !w.inWorker {
		instructions.UploadURL = strings.TrimSuffix(w.Shim.CallbackURL, "/") + UploadRoute + "/" + w.Owner.UID + "/" + w.Name
		instructions.Token = w.Shim.Token(w.Owner.UID, w.Name)
	}
}

func (w wrapping) member(index int) (*protocol.Member, error) {
	set, name := w.Template.ContainerSet, w.steps[index]
	member := &protocol.Member{Name: name, Folder: protocol.WorkFolder, Dependencies: set.Containers[index].Dependencies}
	followsProgress := w.pod.Annotations[spec.AnnotationProgress] != ""
	if name == w.reporter && (len(w.files) > 0 || w.storesArtifacts() || followsProgress) {
		member.Outlasts = slices.Delete(slices.Clone(w.steps), index, index+1)
	}
	if set.RetryStrategy == nil {
		return member, nil
	}
	rules, faults := set.RetryStrategy.Rules(field.NewPath("containerSet", "retryStrategy"), false)
	member.Retries, member.RetryWait = rules.Retries, rules.Wait
	return member, faults.Err()
}

// offloadArguments puts in a file each argument that Linux would refuse, and names it as Argo does.
func (w wrapping) offloadArguments(container *corev1.Container) (files map[string]string) {
	for i, argument := range container.Args {
		if len(argument) <= protocol.MaxArgumentBytes {
			continue
		}
		if files == nil {
			files = map[string]string{}
		}
		path := fmt.Sprintf("/tmp/argo_arg_%d.txt", len(container.Command)-1+i)
		files[path], container.Args[i] = argument, "@"+path
		w.warn("container %s: args[%d] is larger than Linux allows, so the command gets @%s, and must read that file",
			container.Name, i, path)
	}
	return files
}
