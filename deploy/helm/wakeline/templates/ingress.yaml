{{- if .Values.ingress.enabled }}
{{- $ingress := .Values.ingress }}
{{- $host := required "ingress.host is required" $ingress.host }}
{{- $base := printf "/%s" (trimAll "/" .Values.settings.basePath) }}
{{- $doors := list (dict "suffix" "" "annotations" $ingress.annotations "pathType" "Prefix" "paths" (list $base)) }}
{{- if ($ingress.grpc).enabled }}
{{- /* gRPC's paths cannot have the base path, and ingress-nginx takes their dots only with this pathType. */}}
{{- $paths := list
  "/workflow.WorkflowService/" "/workflowtemplate.WorkflowTemplateService/" "/cronworkflow.CronWorkflowService/"
  "/clusterworkflowtemplate.ClusterWorkflowTemplateService/" "/workflowarchive.ArchivedWorkflowService/"
  "/event.EventService/" "/sync.SyncService/" "/info.InfoService/" }}
{{- $annotations := merge (dict) ($ingress.grpc.annotations | default dict) ($ingress.annotations | default dict) }}
{{- $doors = append $doors (dict "suffix" "-grpc" "annotations" $annotations "pathType" "ImplementationSpecific" "paths" $paths) }}
{{- end }}
{{- range $door := $doors }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "wakeline.metadata" (list $ $door.suffix) | nindent 2 }}
  annotations: {{ toJson $door.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- range $door.paths }}
          - path: {{ quote . }}
            pathType: {{ $door.pathType }}
            backend:
              service: {name: {{ include "wakeline.name" $ }}, port: {name: https}}
          {{- end }}
{{- end }}
{{- end }}
