# The same as pod.yaml, at the depth where a CronJob has its pod. A test keeps the two alike.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: any # The target in kustomization.yaml picks the kind and the name.
spec:
  jobTemplate:
    spec:
      template:
        spec:
          volumes:
            - {name: arbiterd-config, configMap: {name: arbiterd}}
          initContainers:
            - name: arbiterd
              env:
                - {name: ARBITERD_CONFIG, value: /etc/arbiterd/arbiter.yaml}
                - {name: ARBITERD_GATEWAY_LISTEN, value: "127.0.0.1:7473"}
              envFrom:
                - secretRef: {name: arbiterd-keys, optional: true}
              volumeMounts:
                - {name: arbiterd-config, mountPath: /etc/arbiterd, readOnly: true}
              resources:
                requests: {memory: 64Mi}
                limits: {memory: 256Mi}
