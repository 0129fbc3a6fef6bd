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
            - name: arbiterd-review
              secret: {secretName: arbiterd-review-tokens, items: [{key: tokens, path: tokens}]}
          initContainers:
            - name: arbiterd
              env:
                - {name: ARBITERD_REVIEW_LISTEN, value: "127.0.0.1:7474"}
                - {name: ARBITERD_REVIEW_TOKEN_FILE, value: /etc/arbiterd-review/tokens}
              volumeMounts:
                - {name: arbiterd-review, mountPath: /etc/arbiterd-review, readOnly: true}
