{{/* It takes a list of the context and the ports, by name. */}}
{{- define "arbiterd.servicePorts" }}
{{- $isPlain := empty (first .).Values.tls.secretName }}
{{- range $name, $port := last . }}
{{- /* A mesh must not take TLS for plain gRPC or HTTP. */}}
{{- $plain := ternary "grpc" "http" (eq $name "grpc") }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}, appProtocol: {{ ternary $plain "tls" $isPlain }}}
{{- end }}
{{- end }}

{{/* Without a store, only the replica that made a hold knows it. A retry on another one would vote again. */}}
{{- define "arbiterd.affinity" }}
{{- if and (.Values.gateway).enabled (not (include "arbiterd.storeSecretName" .)) }}
  sessionAffinity: ClientIP
  # A hold lasts a day, which is also the most that Kubernetes allows.
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 86400}}
{{- end }}
{{- end }}

{{- $ports := include "arbiterd.ports" . | fromYaml }}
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
  {{- else }}
  {{- include "arbiterd.affinity" . }}
  {{- end }}
  selector: {{- include "arbiterd.selector" . | nindent 4 }}
  ports:
    {{- include "arbiterd.servicePorts" (list . (ternary (omit $ports "gateway") $ports (not (empty .Values.service.headless)))) }}
    - {name: admin, port: 7471, targetPort: admin, appProtocol: http}
{{- if $ports.gateway }}
---
# This is a Service of its own because a headless one cannot keep a client on one replica.
apiVersion: v1
kind: Service
{{ include "arbiterd.namedMetadata" (list . (include "arbiterd.gatewayName" .)) }}
spec:
  {{- include "arbiterd.affinity" . }}
  selector: {{- include "arbiterd.selector" . | nindent 4 }}
  ports:
    {{- include "arbiterd.servicePorts" (list . (pick $ports "gateway")) }}
{{- end }}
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
  {{- include "arbiterd.affinity" . }}
  selector: {{- include "arbiterd.selector" . | nindent 4 }}
  ports:
    {{- include "arbiterd.servicePorts" (list . (omit $ports "review")) }}
{{- end }}
