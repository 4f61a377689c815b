package local

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/protocol"
)

// plan is all that a supervisor needs to know.
type plan struct {
	Bubblewrap string
	// Processes are the init containers, then the first container, then its Companions.
	Processes       []process
	Companions      int
	Deadline, Grace time.Duration
}

type process struct {
	Name string
	// Sandbox is bubblewrap's arguments. They hold secrets, so they are not put on its command line.
	Sandbox, Command []string
	// Sources are opened as the container starts. Sandbox names them by their descriptors.
	Sources []mountSource
	// Sidecar is an init container that runs on beside the others.
	Sidecar bool
	// LogAsMessage makes the end of a failed container's log its message, if it has left none.
	LogAsMessage bool
	// Readiness has a number for its port.
	Readiness *corev1.Probe
}

// What a sandbox sees of this machine: its programs, and the settings that those need. Not the home folders.
var visible = strings.Fields(`
	/usr /bin /sbin /lib /lib32 /lib64 /opt /nix/store /etc/alternatives /etc/ssl/certs /etc/ssl/openssl.cnf
	/etc/pki/tls/certs /etc/pki/ca-trust /etc/ca-certificates /etc/resolv.conf /etc/hosts /etc/nsswitch.conf
	/etc/passwd /etc/group /etc/localtime /etc/os-release /etc/ld.so.cache /etc/protocols /etc/services
`)

const (
	// aliasFolder has the names by which images know a program that this machine has under another.
	aliasFolder = "/.aliases"
	searchPath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:" + aliasFolder
)

// isolation is the sandbox that every container starts from. The network is the machine's.
func isolation() []string {
	arguments := strings.Fields(`--unshare-user --unshare-pid --unshare-ipc --unshare-uts --cap-drop ALL
		--die-with-parent --new-session --proc /proc --dev /dev --dir /root --dir /mnt --dir /var/tmp
		--symlink /usr/bin/python3 ` + aliasFolder + `/python`)
	for _, path := range visible {
		arguments = append(arguments, "--ro-bind-try", path, path)
	}
	return arguments
}

// prepare writes the pod's folder, the pod itself last.
func (r *Runner) prepare(p *localPod) error {
	podSpec := &p.pod.Spec
	if err := r.refuse(r.unsupportedFields(p.pod)); err != nil {
		return err
	}
	for i, volume := range podSpec.Volumes {
		if err := r.writeVolume(p.pod, volume, p.folder.path("volumes", strconv.Itoa(i))); err != nil {
			return fmt.Errorf("volume %q: %w", volume.Name, err)
		}
	}
	wanted := plan{Bubblewrap: r.bubblewrap, Grace: pod.GracePeriod(p.pod), Companions: len(podSpec.Containers) - 1}
	if seconds := podSpec.ActiveDeadlineSeconds; seconds != nil {
		wanted.Deadline = time.Duration(*seconds) * time.Second
	}
	for _, container := range slices.Concat(podSpec.InitContainers, podSpec.Containers) {
		planned, err := r.planProcess(p, container)
		if err != nil {
			return fmt.Errorf("container %q: %w", container.Name, err)
		}
		wanted.Processes = append(wanted.Processes, planned)
	}
	if err := p.folder.write(planFile, wanted); err != nil {
		return err
	}
	return p.folder.write(podFile, p.pod)
}

func (r *Runner) planProcess(p *localPod, container corev1.Container) (process, error) {
	if problems := validation.IsDNS1123Label(container.Name); len(problems) > 0 {
		return process{}, errors.New(problems[0]) // It names the container's files.
	}
	environment, err := r.environment(p.pod, container)
	if err != nil {
		return process{}, err
	}
	planned := process{
		Name:         container.Name,
		Sidecar:      container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways,
		LogAsMessage: container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError,
	}
	planned.Readiness, err = readinessOf(container, environment)
	if err != nil {
		return planned, err
	}
	planned.Command, err = r.command(container, environment)
	if err != nil {
		return planned, err
	}
	temporary := p.folder.path("tmp", container.Name)
	folderErr := os.MkdirAll(temporary, 0o700)
	messageErr := os.WriteFile(p.folder.messagePath(container.Name), nil, 0o600)
	if err := errors.Join(folderErr, messageErr); err != nil {
		return planned, err
	}
	mounts, sources, err := r.mounts(p, container, environment)
	planned.Sources = sources
	if err != nil {
		return planned, err
	}
	workingDir := filepath.Join("/", container.WorkingDir)
	planned.Sandbox = slices.Concat(
		isolation(),
		[]string{"--hostname", p.pod.Name[:min(len(p.pod.Name), 63)], "--bind", temporary, "/tmp"},
		mounts,
		[]string{
			"--bind",
			p.folder.messagePath(container.Name),
			cmp.Or(container.TerminationMessagePath, corev1.TerminationMessagePathDefault),
		},
		[]string{"--dir", workingDir, "--chdir", workingDir},
		security(p.pod.Spec.SecurityContext, container.SecurityContext),
	)
	if _, isWorker := environment[protocol.WorkerVariable]; isWorker && !hasMountAt(container, "/tmp") {
		environment[protocol.ScratchVariable] = "/tmp"
	}
	for name, value := range environment {
		planned.Sandbox = append(planned.Sandbox, "--setenv", name, value)
	}
	// Bubblewrap's arguments are separated by NUL, so one inside a value would become options.
	hasNUL := func(text string) bool { return strings.Contains(text, "\x00") }
	if slices.ContainsFunc(slices.Concat(planned.Sandbox, planned.Command), hasNUL) {
		return planned, errors.New("a command, a variable or a path holds a NUL byte")
	}
	return planned, nil
}

func hasMountAt(container corev1.Container, at string) bool {
	return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return filepath.Join("/", mount.MountPath) == at
	})
}

func (r *Runner) command(container corev1.Container, environment map[string]string) ([]string, error) {
	command := slices.Concat(container.Command, container.Args)
	for i := range command {
		command[i] = protocol.Expand(command[i], environment)
	}
	if len(container.Command) > 0 {
		return command, nil
	}
	image, err := r.entrypoint(container.Image)
	if len(command) == 0 {
		command = image.Cmd
	}
	return slices.Concat(image.Entrypoint, command), err
}

// security maps this user to the one that the step asks for: root by default, as in most images.
func security(ofPod *corev1.PodSecurityContext, own *corev1.SecurityContext) []string {
	ofPod, own = cmp.Or(ofPod, &corev1.PodSecurityContext{}), cmp.Or(own, &corev1.SecurityContext{})
	user := new(int64(0))
	if *cmp.Or(own.RunAsNonRoot, ofPod.RunAsNonRoot, new(false)) {
		*user = 65534
	}
	arguments := []string{
		"--uid", strconv.FormatInt(*cmp.Or(own.RunAsUser, ofPod.RunAsUser, user), 10),
		"--gid", strconv.FormatInt(*cmp.Or(own.RunAsGroup, ofPod.RunAsGroup, new(int64(0))), 10),
	}
	if own.ReadOnlyRootFilesystem != nil && *own.ReadOnlyRootFilesystem {
		arguments = append(arguments, "--remount-ro", "/")
	}
	return arguments
}
