{{- if .Values.rules.enabled }}
{{- $rules := .Files.Get "files/rules.yaml" }}
{{- with .Values.rules.runbookURL }}
{{- $rules = regexReplaceAllLiteral "runbook_url: [^#]+" $rules (printf "runbook_url: %s" .) }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "arbiterd.metadata" . }}
    {{- include "arbiterd.labels" .Values.rules }}
spec: {{- $rules | nindent 2 }}
{{- end }}
