# Replaces the name that the Deployment and Services take from the release.
fullnameOverride: ""

image:
  # Build it with `./dev image`, and push it to a registry that the cluster reads.
  repository: tensord
  tag: latest
  pullPolicy: IfNotPresent
  pullSecrets: []

# Ignored while autoscaling is on.
replicas: 2

# The server sizes its workers and memory budget from the limits. 1Gi holds up to
# 768Mi of models, and a reload needs room for both versions. Change the requests
# with the limits: the autoscaler measures against them.
resources:
  requests:
    cpu: "2"
    memory: 1Gi
  limits:
    cpu: "2"
    memory: 1Gi

models:
  # Any volume source, such as {persistentVolumeClaim: {claimName: models}}.
  volume: {}
  subPath: ""
  # Fail a new pod if any model fails to load, which halts a bad rollout.
  required: true
  # How often to look for changed models; 0 for never.
  pollSeconds: 0

tls:
  # A Secret with tls.crt and tls.key, as cert-manager writes it.
  secretName: ""
  # Require client certificates from the Secret's ca.crt.
  mutual: false

tokens:
  # A Secret whose entry `key` holds bearer tokens, one a line.
  secretName: ""
  key: tokens

# The pod's grace period is their sum and 5 seconds.
drain:
  # Keep serving while the pod's removal reaches every client.
  delaySeconds: 5
  timeoutSeconds: 25

# How long a new pod must be ready before an old one stops. Cluster DNS may keep the
# headless name's old answer for 30 seconds, and some pod in that answer must outlast
# it. This suffices for two replicas or more; one alone needs 30.
minReadySeconds: 15

# Further flags. The last value of a flag wins.
extraArgs: []

# The REST, OpenAI and rerank APIs, with the same TLS and tokens as gRPC.
http:
  enabled: false
  # Of the Service. The pods listen on 8000.
  port: 8000

service:
  type: ClusterIP
  port: 8001
  annotations: {}

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilizationPercentage: 60

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# Admits only these peers, and lets the pod open only the connections in `egress`.
networkPolicy:
  enabled: false
  clients:
    - podSelector: {}
  scrapers:
    - namespaceSelector: {}
  # Rules for a trace collector, an init container's downloads, and their DNS.
  egress: []

serviceAccount:
  create: false
  # By default the chart's own name if it is created, else the namespace's default.
  name: ""
  # Such as a cloud's role, for an init container that reads a bucket.
  annotations: {}
  automountToken: false

# To fetch models, set models.volume to {emptyDir: {}} and mount the volume "models".
initContainers: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Both are laid over defaults that meet the restricted Pod Security level. A null
# removes a default, as OpenShift needs for runAsUser and runAsGroup.
podSecurityContext: {}
securityContext: {}

# By default, replicas prefer different nodes. A labelSelector is added to any
# constraint that has none.
topologySpreadConstraints: []
priorityClassName: ""

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
