{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "arbiterd.metadata" . }}
    {{- include "arbiterd.labels" .Values.dashboard }}
data:
  arbiterd.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
  arbiterd-gateway.json: | {{- .Files.Get "files/gateway-dashboard.json" | nindent 4 }}
{{- end }}
