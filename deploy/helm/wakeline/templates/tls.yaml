{{- if not .Values.tls.existingSecret }}
apiVersion: v1
kind: Secret
metadata: {{- include "wakeline.metadata" (list . "-tls") | nindent 2 }}
  annotations:
    # Pods that are running trust this authority, also after the chart is installed again.
    helm.sh/resource-policy: keep
type: kubernetes.io/tls
data: {{ include "wakeline.tlsData" . }}
{{- end }}
