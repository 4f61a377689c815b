package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// Each claim and anchor is a folder in objectsFolder, beside the pods. A claim's files are in its claimData.
const (
	objectsFolder = "objects"
	objectFile    = "object.json"
	claimData     = "data"
)

// A folder has no size, class or mode of access, so those are moot. A source of data is not.
var claimFields = []string{"accessModes", "resources", "storageClassName"}

// objectFolder hashes the names, which are a user's text.
func (r *Runner) objectFolder(kind pod.ObjectKind, namespace, name string) folder {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", kind, namespace, name))
	return folder(filepath.Join(r.Folder, objectsFolder, fmt.Sprintf("%x", sum[:16])))
}

// CreateObject makes a claim's folder. An anchor is only noted.
func (r *Runner) CreateObject(_ context.Context, wanted metav1.Object) (uid string, err error) {
	ref := pod.ObjectRef{Kind: pod.KindAnchor, Ref: pod.RefOf(wanted)}
	if claim, isClaim := wanted.(*corev1.PersistentVolumeClaim); isClaim {
		ref.Kind = pod.KindClaim
		claimSpec := claim.Spec
		if mode := claimSpec.VolumeMode; mode != nil && *mode == corev1.PersistentVolumeFilesystem {
			claimSpec.VolumeMode = nil
		}
		if err := r.refuse(otherFields(claimSpec, claimFields)); err != nil {
			return "", &controller.Refusal{Err: err, Final: true}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	place := r.objectFolder(ref.Kind, ref.Owner.Namespace, ref.Name)
	var existing pod.ObjectRef
	switch err := place.read(objectFile, &existing); {
	case err == nil && existing.Owner.UID == ref.Owner.UID:
		return existing.UID, nil
	case err == nil:
		return "", fmt.Errorf("%s %q of an earlier workflow of the same name still exists", ref.Kind, ref.Name)
	case !errors.Is(err, os.ErrNotExist):
		return "", err
	}
	ref.UID = uuid.NewString()
	// A removal that was cut short may have left files.
	if err := errors.Join(place.remove(), os.MkdirAll(place.path(claimData), 0o700)); err != nil {
		return "", err
	}
	return ref.UID, place.write(objectFile, ref)
}

// DeleteObject removes a claim's files, if it is still the workflow's.
func (r *Runner) DeleteObject(_ context.Context, ref pod.ObjectRef) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	place := r.objectFolder(ref.Kind, ref.Owner.Namespace, ref.Name)
	var existing pod.ObjectRef
	switch err := place.read(objectFile, &existing); {
	case errors.Is(err, os.ErrNotExist):
	case err != nil:
		return err
	case existing.Owner.UID != ref.Owner.UID || ref.UID != "" && ref.UID != existing.UID:
		return nil
	}
	return place.remove()
}

// Objects lists every claim and anchor.
func (r *Runner) Objects(context.Context) (refs []pod.ObjectRef, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries, err := os.ReadDir(filepath.Join(r.Folder, objectsFolder))
	for _, entry := range entries {
		var ref pod.ObjectRef
		if folder(filepath.Join(r.Folder, objectsFolder, entry.Name())).read(objectFile, &ref) == nil {
			refs = append(refs, ref)
		}
	}
	return refs, err
}

// Secret gives one of those that the user has supplied, as a cluster would serve it, or nil.
func (r *Runner) Secret(_ context.Context, _, name string) (*corev1.Secret, error) {
	return r.secret(name), nil
}

func (r *Runner) secret(name string) *corev1.Secret {
	at := slices.IndexFunc(r.Secrets, func(secret corev1.Secret) bool { return secret.Name == name })
	if at < 0 {
		return nil
	}
	secret := r.Secrets[at].DeepCopy()
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
	return secret
}
