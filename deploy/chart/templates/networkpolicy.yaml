{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "arbiterd.metadata" . }}
spec:
  podSelector:
    matchLabels: {{- include "arbiterd.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.denyEgress }}, Egress{{ end }}]
  {{- /* A rule with no peers would admit everybody, so it is left out. */}}
  ingress:
    {{- with .Values.networkPolicy.clients }}
    - ports: [{port: grpc}]
      from: {{ toJson . }}
    {{- end }}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{port: admin}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
