# The same as pod.yaml, at the depth where a CronJob has its pod. A test keeps the two alike.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: any # The target in kustomization.yaml picks the kind and the name.
  annotations:
    arbiterd/sidecar: added # Later patches can select by this.
spec:
  jobTemplate:
    spec:
      template:
        metadata:
          labels:
            arbiterd/sidecar: "true"
        spec:
          initContainers:
            - name: arbiterd
              image: arbiterd:dev
              restartPolicy: Always
              env:
                - {name: ARBITERD_LISTEN, value: "127.0.0.1:7470"}
                - {name: ARBITERD_ADMIN_LISTEN, value: ":7471"}
              ports:
                - {name: arbiterd-admin, containerPort: 7471}
              startupProbe:
                httpGet: {path: /readyz, port: 7471}
                periodSeconds: 1
                failureThreshold: 30
              livenessProbe:
                httpGet: {path: /healthz, port: 7471}
                timeoutSeconds: 5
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
