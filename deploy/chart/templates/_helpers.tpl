{{/*
helm upgrade --reuse-values leaves out the defaults of values that an older chart lacked. So the templates read those as
(.Values.gateway).enabled, which allows a missing section, and repeat the defaults that they cannot do without.
*/}}

{{- define "arbiterd.name" -}}
{{- ternary .Release.Name (printf "%s-arbiterd" .Release.Name) (contains "arbiterd" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "arbiterd.externalName" -}}
{{- include "arbiterd.name" . | trunc 54 | trimSuffix "-" }}-external
{{- end }}

{{- define "arbiterd.gatewayName" -}}
{{- include "arbiterd.name" . | trunc 55 | trimSuffix "-" }}-gateway
{{- end }}

{{/* The Secret that names the gateway's store, or nothing if there is no gateway or no store. */}}
{{- define "arbiterd.storeSecretName" -}}
{{- if (.Values.gateway).enabled }}{{ .Values.gateway.storeSecretName | default "" }}{{ end }}
{{- end }}

{{- define "arbiterd.reviewTokensSecretName" -}}
{{- if (.Values.review).enabled }}{{ .Values.review.tokensSecretName | default "arbiterd-review-tokens" }}{{ end }}
{{- end }}

{{/* The ConfigMap with the operator's file, or nothing if there is no such file. */}}
{{- define "arbiterd.configMapName" -}}
{{- if .Values.config }}{{ include "arbiterd.name" . }}-config{{ else }}{{ .Values.configMapName | default "" }}{{ end }}
{{- end }}

{{/* Nothing stands for the namespace's default account. */}}
{{- define "arbiterd.serviceAccountName" -}}
{{- with .Values.serviceAccount }}{{ .name | default (and .create (include "arbiterd.name" $)) | default "" }}{{ end }}
{{- end }}

{{/* The ports that callers and reviewers use, by name. */}}
{{- define "arbiterd.ports" -}}
grpc: 7470
{{- if (.Values.http).enabled }}
http: {{ .Values.http.port | default 7472 }}
{{- end }}
{{- if (.Values.gateway).enabled }}
gateway: {{ .Values.gateway.port | default 7473 }}
{{- end }}
{{- if (.Values.review).enabled }}
review: {{ .Values.review.port | default 7474 }}
{{- end }}
{{- end }}

{{- define "arbiterd.selector" -}}
app.kubernetes.io/name: arbiterd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* It takes a list of the context and a name, and ends with the labels, so that a template can add its own. */}}
{{- define "arbiterd.namedMetadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ last . | quote }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "arbiterd.selector" $root | nindent 4 }}
    app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "arbiterd.metadata" -}}
{{ include "arbiterd.namedMetadata" (list . (include "arbiterd.name" .)) }}
{{- end }}

{{- define "arbiterd.labels" -}}
{{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
