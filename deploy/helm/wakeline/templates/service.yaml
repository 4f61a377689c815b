apiVersion: v1
kind: Service
metadata: {{- include "wakeline.metadata" (list . "") | nindent 2 }}
    app.kubernetes.io/component: service
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{- include "wakeline.selector" . | nindent 4 }}
  ports:
    # REST, gRPC and the dashboard share it.
    - {name: https, port: 2746, targetPort: https, appProtocol: https}
