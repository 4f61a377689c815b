{{- if eq (empty .Values.postgres.existingSecret) (not .Values.postgres.bundled.enabled) }}
{{- fail "set exactly one of postgres.existingSecret and, for a trial, postgres.bundled.enabled" }}
{{- end }}
{{- if not (or .Values.auth.kubernetesTokens .Values.auth.accessFileSecret .Values.auth.adminTokenSecret) }}
{{- fail "nobody could get in: set auth.kubernetesTokens, auth.accessFileSecret or auth.adminTokenSecret" }}
{{- end }}
{{- if and .Values.monitoring.serviceMonitor (not .Values.auth.kubernetesTokens) }}
{{- fail "monitoring.serviceMonitor needs auth.kubernetesTokens: Prometheus signs in as a service account" }}
{{- end }}
