package projections

import (
	"encoding/json"
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
)

// KeeperOf names the GitOps tool whose marks a stored manifest has, and which may so undo an edit. It is empty for none.
func KeeperOf(manifest json.RawMessage) string {
	var header spec.Header
	_ = json.Unmarshal(manifest, &header) // One that cannot be read has no marks.
	labels, annotations := header.Metadata.Labels, header.Metadata.Annotations
	application, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	for _, mark := range [][2]string{
		{"the Argo CD application ", application},
		{"the Argo CD application ", labels["argocd.argoproj.io/instance"]},
		{"the Flux Kustomization ", labels["kustomize.toolkit.fluxcd.io/name"]},
		{"the Flux HelmRelease ", labels["helm.toolkit.fluxcd.io/name"]},
		{"the Helm release ", annotations["meta.helm.sh/release-name"]},
		{"", labels["app.kubernetes.io/managed-by"]},
		{"the application ", labels["app.kubernetes.io/instance"]},
	} {
		if mark[1] != "" {
			return mark[0] + mark[1]
		}
	}
	return ""
}
