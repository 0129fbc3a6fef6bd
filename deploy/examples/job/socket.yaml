# Moves the API to a Unix socket, which only the containers that mount it can reach.
apiVersion: batch/v1
kind: Job
metadata:
  name: batch
spec:
  template:
    spec:
      volumes:
        - {name: arbiterd, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
      initContainers:
        - name: arbiterd
          env:
            - {name: ARBITERD_LISTEN, value: "unix:///run/arbiterd/arbiterd.sock"}
            # The mount is the access control, so the app may run as any user.
            - {name: ARBITERD_SOCKET_MODE, value: "0666"}
          volumeMounts:
            - {name: arbiterd, mountPath: /run/arbiterd}
      containers:
        - name: batch
          volumeMounts:
            - {name: arbiterd, mountPath: /run/arbiterd}
