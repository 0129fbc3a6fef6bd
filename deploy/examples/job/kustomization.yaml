apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
components:
  - ../../sidecar
patches:
  - path: socket.yaml
images:
  - {name: arbiterd, newName: registry.example/arbiterd, newTag: dev}
