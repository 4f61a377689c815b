package local

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/protocol"
)

func isIdentity(p *corev1.Pod, volume corev1.Volume) bool {
	_, isWorker := pod.PoolOf(p)
	return isWorker && volume.Name == pod.IdentityVolume
}

// writeIdentity gives a worker a token that names its pod. The runner's copy is out of the pod's reach.
func writeIdentity(p *localPod) error {
	at := slices.IndexFunc(p.pod.Spec.Volumes, func(volume corev1.Volume) bool { return isIdentity(p.pod, volume) })
	if at < 0 {
		return nil
	}
	volume := p.folder.path("volumes", strconv.Itoa(at))
	if err := os.MkdirAll(volume, 0o700); err != nil {
		return err
	}
	token := p.pod.Namespace + "/" + p.pod.Name + "/" + rand.Text()
	if err := p.folder.write(identityFile, token); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(volume, path.Base(protocol.IdentityPath)), []byte(token), 0o600)
}

// IdentifyPod takes a worker's token as long as its pod exists.
func (r *Runner) IdentifyPod(_ context.Context, token string) (pod.Identity, error) {
	namespace, rest, _ := strings.Cut(token, "/")
	name, _, _ := strings.Cut(rest, "/")
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.pods[types.NamespacedName{Namespace: namespace, Name: name}]
	var issued string
	if p == nil || p.folder.read(identityFile, &issued) != nil || subtle.ConstantTimeCompare([]byte(issued), []byte(token)) != 1 {
		return pod.Identity{}, pod.ErrNotAPod
	}
	return pod.Identity{Namespace: namespace, Name: name, UID: string(p.pod.UID)}, nil
}
