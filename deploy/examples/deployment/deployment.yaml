# Your orchestrator. It finds the arbiter at localhost:7470.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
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
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
