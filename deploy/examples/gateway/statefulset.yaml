# Your agent. Its only changes are the base URL of its model, and its time to stop.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  serviceName: agent
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      # The sidecar stops after the agent. The default of 30 seconds is too short for a turn and its vote.
      terminationGracePeriodSeconds: 180
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: registry.example/agent:1
          env:
            - {name: OPENAI_BASE_URL, value: "http://127.0.0.1:7473/refunds"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
