{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "arbiterd.metadata" . }}
    {{- include "arbiterd.labels" .Values.serviceMonitor }}
spec:
  # The label's value, arbiterd, is the job by which the alerts and the dashboard find the daemons.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "arbiterd.selector" . | nindent 6 }}
  endpoints:
    - {port: admin, interval: 15s}
{{- end }}
