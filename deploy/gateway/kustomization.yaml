# Gives every sidecar the operator's file, and has it serve the gateway at 127.0.0.1:7473. List it after the sidecar.
# The file is the key arbiter.yaml of a ConfigMap named arbiterd, which you provide.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment|StatefulSet|Job, annotationSelector: arbiterd/sidecar=added}
    path: pod.yaml
  - target: {kind: CronJob, annotationSelector: arbiterd/sidecar=added}
    path: cronjob.yaml
