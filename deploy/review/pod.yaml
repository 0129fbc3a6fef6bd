apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # The target in kustomization.yaml picks the kind and the name.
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
          # Mount it in no other container. The agent can reach the listener, and must not know a token.
          volumeMounts:
            - {name: arbiterd-review, mountPath: /etc/arbiterd-review, readOnly: true}
