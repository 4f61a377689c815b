{{/* Short enough for the suffixes that are added, and for the label that a StatefulSet gives its pods. */}}
{{- define "wakeline.name" -}}
{{- $name := ternary .Release.Name (printf "%s-wakeline" .Release.Name) (contains "wakeline" .Release.Name) -}}
{{- if gt (len $name) 42 -}}
{{- $name = printf "%s-%s" (trunc 33 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* For objects outside the release's namespace, where a release of the same name may have its own. */}}
{{- define "wakeline.globalName" -}}
{{ .Release.Namespace }}:{{ include "wakeline.name" . }}
{{- end -}}

{{- define "wakeline.host" -}}
{{ include "wakeline.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "wakeline.releaseLabels" -}}
app.kubernetes.io/name: wakeline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "wakeline.selector" -}}
{{ include "wakeline.releaseLabels" . }}
app.kubernetes.io/component: service
{{- end -}}

{{- define "wakeline.labels" -}}
{{ include "wakeline.releaseLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes the root and a suffix. */}}
{{- define "wakeline.metadata" -}}
{{- $root := first . -}}
name: {{ include "wakeline.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "wakeline.labels" $root | nindent 2 }}
{{- end -}}

{{/* Takes the root and the image's name. */}}
{{- define "wakeline.image" -}}
{{- $image := (first .).Values.image -}}
{{- $tag := required "image.tag is required: no image is published, so build them with `make images`" $image.tag -}}
{{ list (trimSuffix "/" $image.registry) (last .) | compact | join "/" }}:{{ $tag }}
{{- end -}}

{{- define "wakeline.pullSecrets" -}}
{{- $secrets := list -}}
{{- range .Values.image.pullSecrets }}{{ $secrets = append $secrets (dict "name" .) }}{{ end -}}
{{ toJson $secrets }}
{{- end -}}

{{- define "wakeline.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}

{{- define "wakeline.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "wakeline.name" .)) }}
{{- end -}}

{{/* The data of the TLS Secret as JSON: what the cluster holds, or else a new one, the same for every caller. */}}
{{- define "wakeline.tlsData" -}}
{{- if not (hasKey .Values.tls "data") -}}
  {{- $data := (lookup "v1" "Secret" .Release.Namespace (include "wakeline.tlsSecret" .)).data -}}
  {{- if not (or $data .Values.tls.existingSecret) -}}
    {{- $host := include "wakeline.host" . -}}
    {{- $names := list $host (printf "%s.cluster.local" $host) (trimSuffix ".svc" $host) (include "wakeline.name" .) "localhost" -}}
    {{- $authority := genCA "wakeline-ca" 3650 -}}
    {{- $own := genSignedCert "wakeline" (list "127.0.0.1") $names 3650 $authority -}}
    {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) -}}
  {{- end -}}
  {{- $_ := set .Values.tls "data" ($data | default dict) -}}
{{- end -}}
{{ toJson .Values.tls.data }}
{{- end -}}

{{/* The files that flags read, by flag. */}}
{{- define "wakeline.files" -}}
{{- $files := dict -}}
{{- range $key, $content := pick .Values "workflowDefaults" "artifactRepository" "entrypoints" -}}
  {{- if $content }}{{ $_ := set $files (kebabcase $key) (toYaml $content) }}{{ end -}}
{{- end -}}
{{ toJson $files }}
{{- end -}}

{{- define "wakeline.arguments" -}}
{{- $flags := dict
  "callback-url" (printf "https://%s:2746" (include "wakeline.host" .))
  "callback-ca-file" "/etc/wakeline/tls/ca.crt"
  "tls-cert" "/etc/wakeline/tls/tls.crt"
  "tls-key" "/etc/wakeline/tls/tls.key"
  "shim-image" (include "wakeline.image" (list . "wakeline-shim"))
  "shim-pull-policy" .Values.image.pullPolicy
  "shim-pull-secret" .Values.shim.pullSecrets
  "shim-resources" .Values.shim.resources
  "kubernetes-tokens" .Values.auth.kubernetesTokens
  "access-file" (and .Values.auth.accessFileSecret "/etc/wakeline/access/access.yaml")
  "namespaces" .Values.namespaces
  "bridge" (or .Values.bridge.enabled "")
  "instance-id" .Values.instanceID
-}}
{{- range $key, $value := .Values.settings }}{{ $_ := set $flags (kebabcase $key) $value }}{{ end -}}
{{- if and .Values.ingress.enabled .Values.ingress.host (not .Values.settings.dashboardUrl) -}}
{{- $_ := set $flags "dashboard-url" (printf "https://%s%s" .Values.ingress.host .Values.settings.basePath) -}}
{{- end -}}
{{- range $flag := list "namespace-retention" "namespace-trim" -}}
  {{- $pairs := list -}}
  {{- range $namespace, $age := get $flags $flag | default dict }}{{ $pairs = append $pairs (printf "%s=%s" $namespace $age) }}{{ end -}}
  {{- $_ := set $flags $flag $pairs -}}
{{- end -}}
{{- range $flag, $_ := include "wakeline.files" . | fromJson }}{{ $_ := set $flags $flag (printf "/etc/wakeline/files/%s" $flag) }}{{ end -}}
{{- $arguments := list "serve" -}}
{{- range $flag, $value := $flags -}}
  {{- if or $value (kindIs "bool" $value) -}}
    {{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ else if not (kindIs "string" $value) }}{{ $value = toJson $value }}{{ end -}}
    {{- /* Kubernetes would expand $(NAME) in a value. */ -}}
    {{- $arguments = append $arguments (printf "--%s=%s" $flag (replace "$" "$$" $value)) -}}
  {{- end -}}
{{- end -}}
{{ concat $arguments .Values.extraArgs | toYaml }}
{{- end -}}

{{/* Gives `rules` to the service account with `suffix`, in `namespace` or else in the whole cluster. */}}
{{- define "wakeline.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $name := print (include "wakeline.globalName" .root) .suffix -}}
{{- $metadata := dict "name" $name "labels" (include "wakeline.labels" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "wakeline.name" .root }}{{ .suffix }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end -}}
