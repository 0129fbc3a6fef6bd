apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
components:
  - ../../sidecar
  - ../../decision-log
  - ../../podmonitor
images:
  - {name: arbiterd, newName: registry.example/arbiterd, newTag: dev}
