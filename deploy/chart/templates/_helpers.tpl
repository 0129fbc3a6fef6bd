{{- define "arbiterd.name" -}}
{{- ternary .Release.Name (printf "%s-arbiterd" .Release.Name) (contains "arbiterd" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "arbiterd.selector" -}}
app.kubernetes.io/name: arbiterd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* It ends with the labels, so that a template can add its own. */}}
{{- define "arbiterd.metadata" -}}
metadata:
  name: {{ include "arbiterd.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "arbiterd.selector" . | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "arbiterd.labels" -}}
{{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
