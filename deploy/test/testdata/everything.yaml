# Nearly every value of the chart, moved off its default.
image:
  tag: "1.0"
  digest: sha256:1f2e000000000000000000000000000000000000000000000000000000003d4c
  pullSecrets: [{name: pull}]
tls: {clientCASecretName: ca}
config:
  workflows:
    default: {floor: {max_faults: 1}}
    refunds:
      floor: {max_faults: 1}
      gateway:
        upstream: https://api.openai.com/v1
        witnesses: [{model: another, api_key_env: WITNESS_KEY}]
        tools:
          get_order: {read: true, vouches: [order_id]}
          refund: {targets: [order_id, account]}
http: {enabled: true, port: 8443}
gateway: {enabled: true, storeSecretName: store}
review: {enabled: true, url: "https://review.example"}
decisionLog: {volume: {persistentVolumeClaim: {claimName: decisions}}, rotateBytes: 16KiB, keep: 1000, overflow: block}
service: {type: LoadBalancer, annotations: {scheme: internal}}
serviceAccount: {create: true, annotations: {role: arbiter}}
autoscaling: {enabled: true}
podDisruptionBudget: {maxUnavailable: 25%}
networkPolicy: {reviewers: [{podSelector: {matchLabels: {app: ingress}}}], egress: [{ports: [{port: 4318}]}]}
serviceMonitor: {enabled: true, labels: {release: a}}
rules: {enabled: true, runbookURL: "https://wiki.example/runbook"}
dashboard: {enabled: true}
podLabels: {team: platform}
podAnnotations: {a: b}
nodeSelector: {a: b}
tolerations: [{operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
priorityClassName: high
extraArgs: [--max-faults=0]
extraEnv: [{name: WITNESS_KEY, value: a-key}]
extraEnvFrom: [{secretRef: {name: more}}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
