{{- define "wakeline.postgresSelector" -}}
{{ include "wakeline.releaseLabels" . }}
app.kubernetes.io/component: postgres
{{- end }}

{{- if .Values.postgres.bundled.enabled }}
{{- $bundled := .Values.postgres.bundled }}
{{- $name := printf "%s-postgres" (include "wakeline.name" .) }}
{{- $metadata := include "wakeline.metadata" (list . "-postgres") | nindent 2 }}
apiVersion: v1
kind: Secret
metadata: {{- $metadata }}
  annotations:
    # The volume outlives the release, and opens only with this password.
    helm.sh/resource-policy: keep
data:
  password: {{ dig "data" "password" (randAlphaNum 32 | b64enc) (lookup "v1" "Secret" .Release.Namespace $name) | quote }}
---
apiVersion: v1
kind: Service
metadata: {{- $metadata }}
spec:
  clusterIP: None
  selector: {{- include "wakeline.postgresSelector" . | nindent 4 }}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- $metadata }}
spec:
  podSelector:
    matchLabels: {{- include "wakeline.postgresSelector" . | nindent 6 }}
  ingress:
    - ports: [{port: 5432}]
      from:
        - podSelector:
            matchLabels: {{- include "wakeline.selector" . | nindent 14 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- $metadata }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "wakeline.postgresSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "wakeline.postgresSelector" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ include "wakeline.pullSecrets" . }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        # PostgreSQL refuses a data folder that its group may write to.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: {{ quote $bundled.image }}
          args: [postgres, -c, max_connections=300]
          env:
            - {name: PGDATA, value: /data/postgres}
            - {name: POSTGRES_USER, value: wakeline}
            - {name: POSTGRES_INITDB_ARGS, value: --encoding=UTF8 --locale=C}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: password}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec:
              command: [pg_isready, --host, 127.0.0.1, --username, wakeline]
            periodSeconds: 3
            timeoutSeconds: 5
            failureThreshold: 10
          resources: {{ toJson $bundled.resources }}
          securityContext: {{- include "wakeline.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $bundled.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $bundled.storage }}}
{{- end }}
