# Has every sidecar serve the review page at 127.0.0.1:7474, for kubectl port-forward. List it after the gateway.
# The reviewers' tokens are the key "tokens" of a Secret named arbiterd-review-tokens, which you provide.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment|StatefulSet|Job, annotationSelector: arbiterd/sidecar=added}
    path: pod.yaml
  - target: {kind: CronJob, annotationSelector: arbiterd/sidecar=added}
    path: cronjob.yaml
