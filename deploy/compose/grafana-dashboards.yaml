apiVersion: 1
providers:
  - name: arbiterd
    type: file
    options: {path: /etc/dashboards}
