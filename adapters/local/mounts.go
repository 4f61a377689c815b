package local

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// ownPrograms are those of the shim's image. Options.Executable is each of them.
var ownPrograms = []string{protocol.ImagePath, transfer.ImagePath, pod.ActionsPath}

// runsOwnProgram reports whether the container is of the shim's image, and so has no field that a user wrote.
func runsOwnProgram(container corev1.Container) bool {
	return slices.ContainsFunc(container.Command, func(word string) bool { return slices.Contains(ownPrograms, word) })
}

// mountSource is a file or a folder at Path, which may not lead out of Root.
type mountSource struct{ Root, Path string }

// open makes a folder if nothing is there. A step may have left links on the way, so bubblewrap is given
// what was opened, not a path.
func (m mountSource) open() (*os.File, error) {
	root, err := os.OpenRoot(m.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // It holds nothing unwritten.
	if _, err := root.Stat(m.Path); errors.Is(err, fs.ErrNotExist) {
		if err := root.MkdirAll(m.Path, 0o755); err != nil {
			return nil, err
		}
	}
	return root.OpenFile(m.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// sharedSource finds a volume that outlives its pod: a workflow's claim, or a part of the folder store.
func (r *Runner) sharedSource(namespace string, volume corev1.Volume) (source mountSource, found bool) {
	if claim := volume.PersistentVolumeClaim; claim != nil {
		place := r.objectFolder(pod.KindClaim, namespace, claim.ClaimName)
		return mountSource{Root: place.path(claimData)}, place.has(objectFile)
	}
	if host := volume.HostPath; host != nil && r.ArtifactFolder != "" {
		inside, err := filepath.Rel(r.ArtifactFolder, host.Path)
		return mountSource{r.ArtifactFolder, inside}, err == nil && filepath.IsLocal(inside)
	}
	return source, false
}

func isReadOnly(volume corev1.Volume) bool {
	return volume.ConfigMap != nil || volume.Secret != nil || volume.DownwardAPI != nil || volume.Projected != nil ||
		volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ReadOnly
}

// mounts go outermost first, as a runtime's do.
func (r *Runner) mounts(
	p *localPod, container corev1.Container, environment map[string]string,
) (arguments []string, sources []mountSource, _ error) {
	if runsOwnProgram(container) {
		for _, program := range ownPrograms {
			arguments = append(arguments, "--ro-bind", r.Executable, program)
		}
	}
	byDepth := func(a, b corev1.VolumeMount) int { return cmp.Compare(len(a.MountPath), len(b.MountPath)) }
	for _, mount := range slices.SortedFunc(slices.Values(container.VolumeMounts), byDepth) {
		at := slices.IndexFunc(p.pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		subPath := cmp.Or(mount.SubPath, protocol.Expand(mount.SubPathExpr, environment))
		if at < 0 || subPath != "" && !filepath.IsLocal(subPath) {
			return nil, nil, fmt.Errorf("volumeMounts: %q is not a volume, or its subPath leads out of it", mount.Name)
		}
		source, isShared := r.sharedSource(p.pod.Namespace, p.pod.Spec.Volumes[at])
		if !isShared {
			source = mountSource{Root: p.folder.path("volumes", strconv.Itoa(at))}
		}
		source.Path = filepath.Join(source.Path, subPath)
		bind := "--bind"
		if mount.ReadOnly || isReadOnly(p.pod.Spec.Volumes[at]) {
			bind = "--ro-bind"
		}
		switch {
		case mount.MountPath == protocol.Folder:
			// The shim is mounted, not copied. The volume is writable so that there can be a file to mount it on.
			arguments = append(arguments, "--bind", source.Root, protocol.Folder)
			arguments = append(arguments, "--ro-bind", r.Executable, protocol.InstalledPath)
		case source.Path == "":
			arguments = append(arguments, bind, source.Root, mount.MountPath)
		default:
			arguments = append(arguments, bind+"-fd", strconv.Itoa(firstSource+len(sources)), mount.MountPath)
			sources = append(sources, source)
		}
	}
	return arguments, sources, nil
}
