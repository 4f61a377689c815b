{{- define "wakeline.monitoringMetadata" -}}
{{- $metadata := include "wakeline.metadata" (list . "") | fromYaml -}}
{{ mergeOverwrite $metadata (dict "labels" .Values.monitoring.labels) | toYaml }}
{{- end }}

{{- $name := include "wakeline.name" . }}
{{- if .Values.monitoring.serviceMonitor }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "wakeline.metadata" (list . "-metrics") | nindent 2 }}
automountServiceAccountToken: false
{{ include "wakeline.grant" (dict "root" . "suffix" "-metrics" "rules" "- {apiGroups: [argoproj.io], resources: [workflows], verbs: [list]}") }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "wakeline.metadata" (list . "-metrics") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}-metrics
type: kubernetes.io/service-account-token
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "wakeline.monitoringMetadata" . | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "wakeline.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      interval: {{ quote .Values.monitoring.interval }}
      authorization:
        credentials: {name: {{ $name }}-metrics, key: token}
      tlsConfig:
        serverName: {{ include "wakeline.host" . }}
        ca:
          secret: {name: {{ include "wakeline.tlsSecret" . | quote }}, key: ca.crt}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "wakeline.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | required "the chart lacks files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.argoNames }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{- $metadata := include "wakeline.monitoringMetadata" . | fromYaml }}
metadata: {{- set $metadata "name" (print $metadata.name "-argo-names") | toYaml | nindent 2 }}
spec: {{- .Files.Get "files/argo-names.yaml" | required "the chart lacks files/argo-names.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "wakeline.metadata" (list . "-dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  wakeline.json: {{ .Files.Get "files/dashboard.json" | required "the chart lacks files/dashboard.json" | toJson }}
{{- end }}
