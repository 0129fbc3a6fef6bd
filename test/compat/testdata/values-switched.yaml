# The values that would hide some of those in values-changed.yaml.
tls: {secretName: ""}
tokens: {secretName: ""}
allowInsecure: true
autoscaling: {enabled: true, minReplicas: 4, maxReplicas: 8, cpuUtilization: 60}
podDisruptionBudget: {enabled: false}
networkPolicy: {enabled: false}
