{{- if .Values.networkPolicy.enabled }}
{{- $ports := include "arbiterd.ports" . | fromYaml }}
{{- $egress := .Values.networkPolicy.egress | default list }}
{{- if include "arbiterd.storeSecretName" . }}
{{- $egress = concat (dig "store" (fromYamlArray "[{ports: [{port: 6379}]}]") .Values.networkPolicy) $egress }}
{{- end }}
{{- if $ports.gateway }}
{{- $egress = concat (dig "upstreams" (fromYamlArray "[{ports: [{port: 443}]}]") .Values.networkPolicy) $egress }}
{{- end -}}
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
    - ports:
        {{- range $name, $_ := omit $ports "review" }}
        - port: {{ $name }}
        {{- end }}
      from: {{ toJson . }}
    {{- end }}
    {{- with and $ports.review .Values.networkPolicy.reviewers }}
    - ports: [{port: review}]
      from: {{ toJson . }}
    {{- end }}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{port: admin}]
      from: {{ toJson . }}
    {{- end }}
  {{- if and .Values.networkPolicy.denyEgress $egress }}
  egress:
    # Clusters differ in where their DNS servers are.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $egress }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
