{{- if .Values.rules.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "arbiterd.metadata" . }}
    {{- include "arbiterd.labels" .Values.rules }}
spec: {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
