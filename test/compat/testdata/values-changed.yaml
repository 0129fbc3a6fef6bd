# With values-switched.yaml, this moves every value of the release's chart off its default.
image: {repository: example.com/arbiter, tag: "7", pullPolicy: Always, pullSecrets: [{name: pull}]}
replicas: 5
tls: {secretName: my-tls, clientCASecretName: my-ca}
tokens: {secretName: my-tokens}
extraArgs: [--max-faults=2]
service: {headless: false}
resources:
  requests: {cpu: 300m, memory: 300Mi}
  limits: {memory: 600Mi}
podDisruptionBudget: {maxUnavailable: 2}
networkPolicy:
  clients: [{podSelector: {matchLabels: {role: agent}}}]
  scrapers: [{podSelector: {matchLabels: {role: prometheus}}}]
  denyEgress: false
serviceMonitor: {enabled: true, labels: {monitor: mine}}
rules: {enabled: true, labels: {rules: mine}}
dashboard: {enabled: true, labels: {dashboard: mine}}
podAnnotations: {note: mine}
nodeSelector: {pool: mine}
tolerations: [{key: mine, operator: Exists}]
