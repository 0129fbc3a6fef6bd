apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: arbiterd-sidecars
spec:
  selector:
    matchLabels:
      arbiterd/sidecar: "true"
  podMetricsEndpoints:
    - port: arbiterd-admin
      interval: 15s
      relabelings:
        # The alerts and the dashboard find the daemons by this job.
        - {targetLabel: job, replacement: arbiterd}
