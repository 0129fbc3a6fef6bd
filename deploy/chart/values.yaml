image:
  # No image is published. Build the Dockerfile and push it to your own registry.
  repository: arbiterd
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Unused when autoscaling is enabled.
replicas: 3

tls:
  # A Secret with tls.crt and tls.key, for the Service's name.
  secretName: arbiterd-tls
  # A Secret with ca.crt. If it is set, clients need a certificate from that authority.
  clientCASecretName: ""
tokens:
  # A Secret whose key "tokens" holds one bearer token a line.
  secretName: arbiterd-tokens
# Lets you go without TLS or authentication, as behind a mesh that provides both.
allowInsecure: false

# Further flags, such as --max-faults=2 or --known-workflows=refunds.
extraArgs: []

service:
  # A headless Service lets clients spread their calls over all replicas. A cluster IP balances
  # whole connections, so turn this off only behind a proxy or mesh that balances gRPC.
  headless: true

# From the figures in docs/performance.md. The daemon sizes its memory budget from the limit.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 512Mi}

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
  # Who may reach the API and the metrics, as NetworkPolicy peers. An empty list admits nobody.
  clients:
    - podSelector: {}
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # The daemon dials nothing. A mesh's proxy in its pod does, so it needs this off.
  denyEgress: true

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
# The rules cover every arbiterd that a Prometheus scrapes, so enable them in one release only.
rules:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

podAnnotations: {}
nodeSelector: {}
tolerations: []
