# docs/install.md explains these. image.tag and one kind of database are required.

image:
  # The images are REGISTRY/wakeline:TAG and REGISTRY/wakeline-shim:TAG, as `make images` names them.
  # The shim's also has the tags TAG-artifacts and TAG-actions.
  registry: ""
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

shim:
  # Names of Secrets that exist in each workflow's namespace.
  pullSecrets: []
  # By default the step's own.
  resources: {}

# The namespaces that workflows run in, which must exist. Empty is the whole cluster.
namespaces: []

postgres:
  # A Secret whose key holds the database's URL.
  existingSecret: ""
  key: url
  # For trials: one PostgreSQL, with no backup and no TLS.
  bundled:
    enabled: false
    image: postgres:17
    storage: 8Gi
    storageClass: ""
    resources:
      requests: {cpu: 100m, memory: 256Mi}

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for the name SERVICE.NAMESPACE.svc. By default one is generated.
  existingSecret: ""

auth:
  # Callers use their Kubernetes tokens, with the rights that RBAC gives them.
  kubernetesTokens: true
  # A Secret whose key `access.yaml` holds named tokens and an OIDC provider.
  accessFileSecret: ""
  # A Secret whose key `token` may do everything.
  adminTokenSecret: ""

# Takes in Workflows, CronWorkflows and templates from kubectl, and shows their status there.
bridge:
  enabled: false
# Required beside Argo: only objects with this controller-instanceid are Wakeline's.
instanceID: ""

# Each is the flag of `wakeline serve` with the same name. One that is left empty keeps its default.
settings:
  logLevel: info
  # Keeps the history of removed workflows this long, as in 90d. By default for ever.
  retention: ""
  # Removes the old ticks of crons, claims of locks and entries of caches at this age, as in 30d. By default never.
  trim: ""
  # Other ages for some namespaces, as in {ci: 7d, finance: never}.
  namespaceRetention: {}
  namespaceTrim: {}
  # What an hour of a core, a GiB and a GPU costs, as in "cpu=0.04,memory=0.005,gpu=2.5,currency=USD".
  prices: ""
  parallelism: 0
  namespaceParallelism: 0
  strict: false
  strictAllow: []
  sharedLockNamespaces: []
  artifactEndpoints: []
  notifyAllow: []
  dashboardUrl: ""
  registryMirror: ""
  basePath: ""
  trustedProxies: []
  kubernetesEvents: true
  # An OpenTelemetry collector for traces, as in http://otel-collector.monitoring:4318.
  otlpEndpoint: ""
# The content of the files that the flags of the same names read.
workflowDefaults: {}
artifactRepository: {}
entrypoints: {}

replicas: 2
# Wakeline keeps within the memory limit, and one workflow may take a fifth of it. 4Gi fits one of 250,000 pods.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 4Gi}
podAnnotations: {}
podLabels: {}
# Set runAsUser and runAsGroup to null where the cluster assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 8737
  runAsGroup: 8737
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# These, with podLabels on AKS, give the service the workload identity that it reads entrypoints with.
serviceAccount:
  annotations: {}

service:
  type: ClusterIP
  # A fixed address, or None for a headless Service.
  clusterIP: ""
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret of the host's certificate. By default the ingress controller's own.
  tlsSecret: ""
  # The service speaks HTTPS, which each controller is told in its own way.
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: HTTPS
    nginx.ingress.kubernetes.io/proxy-body-size: 1g
  # A second Ingress of the same host, for the paths of gRPC, which the argo CLI speaks unless ARGO_HTTP1 is set.
  # It has the annotations above, with these in their place.
  grpc:
    enabled: false
    annotations:
      nginx.ingress.kubernetes.io/backend-protocol: GRPCS
      # A watch says nothing while its workflows do not change.
      nginx.ingress.kubernetes.io/proxy-read-timeout: "86400"

monitoring:
  # These three need the Prometheus operator.
  serviceMonitor: false
  alerts: false
  # Records some figures under the names of Argo's metrics too.
  argoNames: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  interval: 30s
  # What your Prometheus selects ServiceMonitors and rules by.
  labels: {}
