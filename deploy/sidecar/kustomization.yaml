# Adds arbiterd to every Deployment and Job that is not labelled arbiterd/sidecar: "false".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target:
      kind: Deployment|Job
      labelSelector: arbiterd/sidecar!=false
