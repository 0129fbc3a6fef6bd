{{- if (.Values.serviceAccount).create -}}
apiVersion: v1
kind: ServiceAccount
{{ include "arbiterd.namedMetadata" (list . (include "arbiterd.serviceAccountName" .)) }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: {{ .Values.serviceAccount.automountToken | default false }}
{{- end }}
