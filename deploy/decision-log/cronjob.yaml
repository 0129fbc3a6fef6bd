# The same as pod.yaml, at the depth where a CronJob has its pod. A test keeps the two alike.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: any # The target in kustomization.yaml picks the kind and the name.
spec:
  jobTemplate:
    spec:
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: arbiterd-log
        spec:
          volumes:
            - {name: arbiterd-log, emptyDir: {}}
          initContainers:
            - name: arbiterd
              env:
                - {name: ARBITERD_DECISION_LOG, value: /var/log/arbiterd/decisions.jsonl}
                - {name: ARBITERD_DECISION_LOG_ROTATE_BYTES, value: 16MiB}
                - {name: ARBITERD_DECISION_LOG_KEEP, value: "4"}
                - {name: ARBITERD_DECISION_LOG_OVERFLOW, value: drop}
              volumeMounts:
                - {name: arbiterd-log, mountPath: /var/log/arbiterd}
