{{- $name := include "wakeline.name" . }}
{{- $files := include "wakeline.files" . }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "wakeline.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # New replicas start together, so that old ones which a migration has fenced off are gone within seconds.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels: {{- include "wakeline.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "wakeline.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # These are read only at the start, so a change must replace the pods.
        checksum/files: {{ sha256sum $files | quote }}
        checksum/authority: {{ get (include "wakeline.tlsData" . | fromJson) "ca.crt" | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      # Their variables would start with WAKELINE_, as those of flags do.
      enableServiceLinks: false
      # 5 s of preStop, 10 s for requests under way, and time to hand over the work.
      terminationGracePeriodSeconds: 45
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ include "wakeline.pullSecrets" . }}
      {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "wakeline.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: wakeline
          image: {{ include "wakeline.image" (list . "wakeline") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{- include "wakeline.arguments" . | nindent 12 }}
          env:
            {{- if .Values.postgres.bundled.enabled }}
            - name: WAKELINE_DATABASE_URL
              value: postgres://wakeline@{{ $name }}-postgres.{{ .Release.Namespace }}.svc/wakeline?sslmode=disable
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}-postgres, key: password}
            {{- else }}
            - name: WAKELINE_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.postgres.existingSecret }}, key: {{ quote .Values.postgres.key }}}
            {{- end }}
            {{- with .Values.auth.adminTokenSecret }}
            - name: WAKELINE_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: token}
            {{- end }}
            {{- if or (contains "-gke." .Capabilities.KubeVersion.Version) (hasKey .Values.serviceAccount.annotations "iam.gke.io/gcp-service-account") }}
            # Wakeline looks for no metadata server unless it is named.
            - name: GCE_METADATA_HOST
              value: metadata.google.internal
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: https, containerPort: 2746}
          # Migrations run before anything is served, and get half an hour.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          # Nodes go on sending connections for a moment after a pod is told to stop.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources: {{ toJson .Values.resources }}
          securityContext: {{- include "wakeline.containerSecurity" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/wakeline/tls, readOnly: true}
            - {name: files, mountPath: /etc/wakeline/files, readOnly: true}
            {{- if .Values.auth.accessFileSecret }}
            - {name: access, mountPath: /etc/wakeline/access, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        # Uploaded artifacts pass through it.
        - {name: tmp, emptyDir: {}}
        - {name: tls, secret: {secretName: {{ include "wakeline.tlsSecret" . | quote }}}}
        - {name: files, configMap: {name: {{ $name }}-files}}
        {{- with .Values.auth.accessFileSecret }}
        - {name: access, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "wakeline.metadata" (list . "-files") | nindent 2 }}
data: {{- fromJson $files | toYaml | nindent 2 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "wakeline.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "wakeline.selector" . | nindent 6 }}
