# Your batch of agent runs.
apiVersion: batch/v1
kind: Job
metadata:
  name: batch
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: batch
          image: registry.example/batch:1
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL]}
            allowPrivilegeEscalation: false
