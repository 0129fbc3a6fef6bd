{{- define "arbiterd.servicePorts" }}
{{- range $name, $port := include "arbiterd.ports" . | fromYaml }}
{{- /* A mesh must not take TLS for plain gRPC or HTTP. */}}
{{- $plain := ternary "grpc" "http" (eq $name "grpc") }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}, appProtocol: {{ ternary $plain "tls" (empty $.Values.tls.secretName) }}}
{{- end }}
{{- end }}

{{- $isExternal := ne (.Values.service.type | default "ClusterIP") "ClusterIP" -}}
apiVersion: v1
kind: Service
{{ include "arbiterd.metadata" . }}
  {{- if and .Values.service.annotations (not $isExternal) }}
  annotations: {{ toJson .Values.service.annotations }}
  {{- end }}
spec:
  {{- if .Values.service.headless }}
  clusterIP: None
  {{- end }}
  selector: {{- include "arbiterd.selector" . | nindent 4 }}
  ports:
    {{- include "arbiterd.servicePorts" . }}
    - {name: admin, port: 7471, targetPort: admin, appProtocol: http}
{{- if $isExternal }}
---
# This is a Service of its own because a headless one cannot change its type, and the admin port has no authentication.
apiVersion: v1
kind: Service
{{ include "arbiterd.namedMetadata" (list . (include "arbiterd.externalName" .)) }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  externalTrafficPolicy: {{ .Values.service.externalTrafficPolicy | default "Local" }}
  selector: {{- include "arbiterd.selector" . | nindent 4 }}
  ports:
    {{- include "arbiterd.servicePorts" . }}
{{- end }}
