image:
  # Required. Build the project's Dockerfile, push it to your registry and name it here.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:…, used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads and the others stand by. More than one adds a disruption budget and spreads them over nodes.
replicas: 1

# Manage pools in these namespaces only, with Roles and no ClusterRole. Empty means the whole cluster.
watchNamespaces: []
# Manage only the pools whose labels match, such as "shard=a". Releases must not overlap.
selector: ""

cloudIdentity:
  # Pools in these namespaces may read their queues with the operator's own cloud identity, such as an IAM role
  # on its service account. Everywhere else, a pool must bring its own credentials.
  namespaces: []

crds:
  # The CRD, and the admission policy in files/. Upgrades update the CRD, and uninstalling keeps it and every pool.
  # Turn this off where another release, or a cluster administrator, provides them.
  install: true

rbac:
  create: true
  # Let the built-in view, edit and admin roles cover pools. Skipped with watchNamespaces, as it takes ClusterRoles.
  aggregate: true

serviceAccount:
  create: true
  # Defaults to the release's full name.
  name: ""
  annotations: {}

log:
  level: info
  format: json

# Serves /healthz and /metrics.
port: 8080

metrics:
  service:
    enabled: true
    annotations: {}
  # These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  # The alerts in files/alerts.yaml. They cover every pool, so enable them in one release only.
  prometheusRule:
    enabled: false
    labels: {}
    # Added to each alert, for routing.
    alertLabels: {}
    # The names of alerts to leave out.
    disabled: []
  # files/dashboard.json, as a ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may read the metrics. Empty admits nobody.
  metricsFrom: []
  # NetworkPolicy egress rules. They must allow DNS, the API server and your brokers. Empty leaves egress open.
  egress: []

resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi

# These two meet the restricted Pod Security Standard. The user id comes from the image, or from OpenShift.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# Replaces the default spread over nodes and zones.
topologySpreadConstraints: []
priorityClassName: ""
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

fullnameOverride: ""
