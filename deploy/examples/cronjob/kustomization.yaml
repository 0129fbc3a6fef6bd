apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cronjob.yaml
components:
  - ../../sidecar
patches:
  - path: stdout.yaml
images:
  - {name: arbiterd, newName: registry.example/arbiterd, newTag: dev}
