{{- /*
The bridge's CRDs, each only where the cluster has none of that name. As hooks they are no part of the release, so no
upgrade, rollback or uninstall touches them. `helm template` cannot see the cluster, and renders none. They are
not in a folder named crds, which Helm 4 would apply over the cluster's own.
*/ -}}
{{- if and .Values.bridge.enabled (lookup "v1" "Namespace" "" "kube-system") }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- if not (lookup $definition.apiVersion $definition.kind "" $definition.metadata.name) }}
---
{{ merge $definition (dict "metadata" (dict "annotations" (dict "helm.sh/hook" "pre-install,pre-upgrade"))) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
