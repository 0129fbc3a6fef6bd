# Has the Prometheus Operator scrape the sidecars. It is apart from them because it needs the operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - podmonitor.yaml
