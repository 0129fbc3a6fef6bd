{{- with .Values.config -}}
apiVersion: v1
kind: ConfigMap
{{ include "arbiterd.namedMetadata" (list $ (include "arbiterd.configMapName" $)) }}
data:
  arbiter.yaml: {{ ternary . (toYaml .) (kindIs "string" .) | quote }}
{{- end }}
