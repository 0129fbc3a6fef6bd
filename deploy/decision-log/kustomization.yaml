# Has every sidecar keep its latest decisions in a volume, for the runbook's commands. List it after the sidecar.
# It is apart from the sidecar because the log holds all the evidence, and because it deletes its oldest files.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment|StatefulSet|Job, annotationSelector: arbiterd/sidecar=added}
    path: pod.yaml
  - target: {kind: CronJob, annotationSelector: arbiterd/sidecar=added}
    path: cronjob.yaml
