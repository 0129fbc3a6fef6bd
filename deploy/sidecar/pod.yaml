apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # The target in kustomization.yaml picks the kind and the name.
  annotations:
    arbiterd/sidecar: added # Later patches can select by this.
spec:
  template:
    metadata:
      labels:
        arbiterd/sidecar: "true"
    spec:
      initContainers:
        - name: arbiterd
          image: arbiterd:dev
          # This makes it a native sidecar: it starts before the app, stops after it, and lets a Job complete.
          restartPolicy: Always
          env:
            - {name: ARBITERD_LISTEN, value: "127.0.0.1:7470"}
            # Probes and Prometheus dial the pod's address.
            - {name: ARBITERD_ADMIN_LISTEN, value: ":7471"}
          ports:
            - {name: arbiterd-admin, containerPort: 7471}
          # Without a startup probe the app would not wait for it.
          startupProbe:
            httpGet: {path: /readyz, port: 7471}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: 7471}
            timeoutSeconds: 5
          # From the figures in docs/performance.md.
          resources:
            requests: {cpu: 20m, memory: 32Mi}
            limits: {cpu: 500m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
