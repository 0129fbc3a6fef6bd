apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
configMapGenerator:
  - {name: arbiterd, files: [arbiter.yaml]}
components:
  - ../../sidecar
  - ../../decision-log
  - ../../gateway
  - ../../review
  - ../../podmonitor
images:
  - {name: arbiterd, newName: registry.example/arbiterd, newTag: dev}
