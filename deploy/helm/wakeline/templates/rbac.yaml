{{- /* The service's own rights. */ -}}
{{- define "wakeline.workflowRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, patch, delete]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, get, list, update, delete]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, get, list, update, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, delete]}
- {apiGroups: [""], resources: [secrets, serviceaccounts, namespaces], verbs: [get]}
{{- if .Values.settings.kubernetesEvents }}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- if .Values.bridge.enabled }}
- apiGroups: [argoproj.io]
  resources: [workflows, cronworkflows, workflowtemplates, workfloweventbindings{{ if not .Values.namespaces }}, clusterworkflowtemplates{{ end }}]
  verbs: [get, list, watch, create, patch, delete]
- {apiGroups: [wakeline.io], resources: [notifiers], verbs: [get, list, watch, create, patch, delete]}
{{- end }}
{{- end }}

{{- define "wakeline.clusterRules" -}}
{{- /* Workers prove themselves by tokens too, however users sign in. */}}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if .Values.bridge.enabled }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [workflows.argoproj.io, cronworkflows.argoproj.io, workflowtemplates.argoproj.io,
    clusterworkflowtemplates.argoproj.io, workfloweventbindings.argoproj.io, notifiers.wakeline.io]
  verbs: [get]
{{- end }}
{{- if not .Values.namespaces }}
{{ include "wakeline.workflowRules" . }}
{{- end }}
{{- end }}

apiVersion: v1
kind: ServiceAccount
metadata: {{- include "wakeline.metadata" (list . "") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{ include "wakeline.grant" (dict "root" . "suffix" "" "rules" (include "wakeline.clusterRules" .)) }}
{{- range .Values.namespaces }}
{{ include "wakeline.grant" (dict "root" $ "suffix" "" "namespace" . "rules" (include "wakeline.workflowRules" $)) }}
{{- end }}
{{- if .Values.namespaces }}
{{- /* Any workflow may use the repositories and semaphores of these, and the plugins of the release's. */ -}}
{{- range append .Values.settings.sharedLockNamespaces .Release.Namespace | uniq }}
{{- if not (has . $.Values.namespaces) }}
{{- $rules := printf `- {apiGroups: [""], resources: [configmaps], verbs: [%s]}` (ternary "get, list" "get" (eq . $.Release.Namespace)) }}
{{ include "wakeline.grant" (dict "root" $ "suffix" "" "namespace" . "rules" $rules) }}
{{- end }}
{{- end }}
{{- end }}
