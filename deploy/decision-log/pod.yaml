apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # The target in kustomization.yaml picks the kind and the name.
spec:
  template:
    metadata:
      annotations:
        # Without this, an emptyDir keeps the cluster's autoscaler from removing the node.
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
            # A full disk must not stop the app.
            - {name: ARBITERD_DECISION_LOG_OVERFLOW, value: drop}
          volumeMounts:
            - {name: arbiterd-log, mountPath: /var/log/arbiterd}
