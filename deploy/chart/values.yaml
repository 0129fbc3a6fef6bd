image:
  # No image is published. Build the Dockerfile and push it to your own registry.
  repository: arbiterd
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:1f2e... If it is set, it takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Unused when autoscaling is enabled.
replicas: 3

tls:
  # A Secret with tls.crt and tls.key, for the Service's name and, with the gateway, for NAME-gateway too.
  secretName: arbiterd-tls
  # A Secret with ca.crt. If it is set, clients need a certificate from that authority.
  clientCASecretName: ""
tokens:
  # A Secret whose key "tokens" holds one token a line: TOKEN [name=NAME] [workflows=A,B].
  secretName: arbiterd-tokens
# Lets you go without TLS or authentication, as behind a mesh that provides both.
allowInsecure: false

# The operator's file, which sets each workflow's policy, floor and gateway. See docs/settings.md.
# Write it here as YAML, or pass --set-file config=arbiter.yaml. A change needs no restart.
config:
# Or name a ConfigMap of your own, whose key "arbiter.yaml" holds the file.
configMapName: ""

# The API as JSON over HTTP. It has the same TLS and authentication as the gRPC API.
http:
  enabled: false
  port: 7472

# The gateway between agents and their models. It needs the operator's file, and has that TLS and authentication too.
gateway:
  enabled: false
  port: 7473
  # A Secret whose key "url" names a Valkey or Redis, as redis://:PASSWORD@HOST:6379 does. The replicas then share their
  # holds, and a restart loses none. Without it each replica keeps its own, and each client stays on one replica.
  storeSecretName: ""

# The page and the API on which people answer the gateway's holds. It has the same TLS as the gRPC API.
# It needs gateway.storeSecretName, unless there is only one replica.
review:
  enabled: false
  port: 7474
  # A Secret whose key "tokens" holds the reviewers' tokens. No agent may know one of them.
  tokensSecretName: arbiterd-review-tokens
  # Where reviewers reach the page, for the links in webhooks.
  url: ""

# The record of each decision, which the runbook's commands search. It holds all the evidence, values included.
decisionLog:
  enabled: true
  # Write it to standard output, for your log collector, in place of a volume.
  stdout: false
  # Any source of a volume, such as {persistentVolumeClaim: {claimName: decisions}}. Each pod writes files of its own
  # name, so the pods can share a claim. Empty means an emptyDir, which goes when its pod does.
  volume: {}
  # Each pod starts a new file at this size, and keeps this many older ones.
  rotateBytes: 64MiB
  keep: 4
  # If the disk is full or slow, "drop" loses records and "block" holds up the answers.
  overflow: drop

service:
  # NodePort or LoadBalancer adds a second Service, NAME-external, which has every port but those of the metrics and the review.
  # Admit its callers in networkPolicy.clients.
  type: ClusterIP
  # For that Service. Local keeps the caller's address, by which the NetworkPolicy admits it.
  externalTrafficPolicy: Local
  # These go on the Service of that type.
  annotations: {}
  # A headless Service lets clients spread their calls over all replicas. A cluster IP balances
  # whole connections, so turn this off only behind a proxy or mesh that balances gRPC.
  headless: true

serviceAccount:
  create: false
  # Empty means the release's name if create is set, and else the namespace's default account.
  name: ""
  annotations: {}
  # The daemon never calls the Kubernetes API.
  automountToken: false

# From the figures in docs/performance.md. The daemon sizes its memory budget from the limit.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 512Mi}

# The time that a pod has to finish its work. Empty means 30, or 180 with the gateway, whose turns wait for models.
terminationGracePeriodSeconds:

autoscaling:
  enabled: false
  minReplicas: 3
  maxReplicas: 10
  cpuUtilization: 70

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Who may reach the API and the gateway, and who the metrics, as NetworkPolicy peers. An empty list admits nobody.
  clients:
    - podSelector: {}
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Who may reach the review page, such as your ingress controller. kubectl port-forward needs no entry.
  reviewers: []
  # The pods may dial only what the next three lists allow, and DNS for those. A mesh's proxy needs this off.
  denyEgress: true
  # Egress rules for the models and the webhooks, used when the gateway is enabled.
  upstreams:
    - ports: [{port: 443}]
  # Egress rules for the gateway's store, used when it has one.
  store:
    - ports: [{port: 6379}]
  # Egress rules for anything else, such as a collector of traces.
  egress: []

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
# The rules cover every arbiterd that a Prometheus scrapes, so enable them in one release only.
rules:
  enabled: false
  labels: {}
  # Where your copy of docs/runbook.md can be read. Each alert's runbook_url is this and the alert's anchor.
  runbookURL: ""
# A ConfigMap with both dashboards, for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# Empty means that the pods prefer different nodes. A constraint without a labelSelector counts this release's pods.
topologySpreadConstraints: []
priorityClassName: ""

# Further flags, such as --max-faults=2 or --known-workflows=refunds.
extraArgs: []
# Environment variables, as in a container's env and envFrom. Witnesses' keys and the OTEL_* variables go here.
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
