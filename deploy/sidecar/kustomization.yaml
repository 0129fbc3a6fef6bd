# Adds arbiterd to every Deployment, StatefulSet, Job and CronJob, unless it or its pod has the label
# arbiterd/sidecar: "false".
#
# A patch can select a workload only by the workload's own labels. So the pod's labels stand in for those while the
# sidecar is added.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # 1. Mark the workloads that have not declined. This also makes sure that both sets of labels exist.
  - target: {kind: Deployment|StatefulSet|Job, labelSelector: arbiterd/sidecar!=false}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any, labels: {arbiterd/candidate: pod}}
      spec: {template: {metadata: {labels: {arbiterd/candidate: pod}}}}
  - target: {kind: CronJob, labelSelector: arbiterd/sidecar!=false}
    patch: |
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: any, labels: {arbiterd/candidate: cronjob}}
      spec: {jobTemplate: {spec: {template: {metadata: {labels: {arbiterd/candidate: cronjob}}}}}}

  # 2. Put the pod's labels in place of the workload's.
  - target: {labelSelector: arbiterd/candidate=pod}
    patch: |
      - {op: move, from: /metadata/labels, path: /metadata/ownLabels}
      - {op: copy, from: /spec/template/metadata/labels, path: /metadata/labels}
      - {op: remove, path: /spec/template/metadata/labels/arbiterd~1candidate}
  - target: {labelSelector: arbiterd/candidate=cronjob}
    patch: |
      - {op: move, from: /metadata/labels, path: /metadata/ownLabels}
      - {op: copy, from: /spec/jobTemplate/spec/template/metadata/labels, path: /metadata/labels}
      - {op: remove, path: /spec/jobTemplate/spec/template/metadata/labels/arbiterd~1candidate}

  # 3. Add the sidecar to the pods that have not declined.
  - target: {labelSelector: "arbiterd/candidate=pod,arbiterd/sidecar!=false"}
    path: pod.yaml
  - target: {labelSelector: "arbiterd/candidate=cronjob,arbiterd/sidecar!=false"}
    path: cronjob.yaml

  # 4. Give the workloads their own labels back.
  - target: {labelSelector: arbiterd/candidate}
    patch: |
      - {op: move, from: /metadata/ownLabels, path: /metadata/labels}
      - {op: remove, path: /metadata/labels/arbiterd~1candidate}
