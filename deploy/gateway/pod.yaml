apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # The target in kustomization.yaml picks the kind and the name.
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
          # The keys of witnesses, if the operator's file names any, and ARBITERD_GATEWAY_STORE, if there is a store.
          envFrom:
            - secretRef: {name: arbiterd-keys, optional: true}
          volumeMounts:
            - {name: arbiterd-config, mountPath: /etc/arbiterd, readOnly: true}
          # A turn holds its whole conversation.
          resources:
            requests: {memory: 64Mi}
            limits: {memory: 256Mi}
