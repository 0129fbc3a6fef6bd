# Sends the decision log to standard output, where it can still be read after the pod has finished.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  jobTemplate:
    spec:
      template:
        spec:
          initContainers:
            - name: arbiterd
              env:
                - {name: ARBITERD_DECISION_LOG, value: "-"}
