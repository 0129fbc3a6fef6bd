# Your agent. Its only change is the base URL of its model.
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
