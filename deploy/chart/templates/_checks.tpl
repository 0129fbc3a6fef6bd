{{/* Refuses values that the schema cannot, and with which the pods would be unprotected or would not start. */}}
{{- define "arbiterd.check" -}}
{{- $tls := .Values.tls.secretName }}
{{- $ca := .Values.tls.clientCASecretName }}
{{- if and $ca (not $tls) }}
{{- fail "tls.clientCASecretName needs tls.secretName" }}
{{- end }}
{{- if not (or .Values.allowInsecure (and $tls (or $ca .Values.tokens.secretName))) }}
{{- fail "set tls.secretName, and tokens.secretName or tls.clientCASecretName; or set allowInsecure" }}
{{- end }}
{{- if and .Values.config .Values.configMapName }}
{{- fail "config and configMapName both give the operator's file; set only one" }}
{{- end }}
{{- if and (.Values.gateway).enabled (not (include "arbiterd.configMapName" .)) }}
{{- fail "gateway.enabled needs config or configMapName: the operator's file names each workflow's upstream" }}
{{- end }}
{{- if (.Values.review).enabled }}
{{- if not (.Values.gateway).enabled }}
{{- fail "review.enabled needs gateway.enabled: reviewers answer the gateway's holds" }}
{{- end }}
{{- if and (not (include "arbiterd.storeSecretName" .)) (or .Values.autoscaling.enabled (gt (int .Values.replicas) 1)) }}
{{- fail "review.enabled needs gateway.storeSecretName, or else one replica: a reviewer would see the holds of only one" }}
{{- end }}
{{- if eq (include "arbiterd.reviewTokensSecretName" .) .Values.tokens.secretName }}
{{- fail "review.tokensSecretName must differ from tokens.secretName, or an agent could approve its own calls" }}
{{- end }}
{{- end }}
{{- if and (.Values.decisionLog).stdout (.Values.decisionLog).volume }}
{{- fail "decisionLog.stdout and decisionLog.volume both say where the log goes; set only one" }}
{{- end }}
{{- $ports := append (include "arbiterd.ports" . | fromYaml | values | toStrings) "7471" }}
{{- if ne (len $ports) (len (uniq $ports)) }}
{{- fail "http.port, gateway.port and review.port must differ from each other, and from 7470 and 7471" }}
{{- end }}
{{- range $label, $_ := include "arbiterd.selector" . | fromYaml }}
{{- if hasKey ($.Values.podLabels | default dict) $label }}
{{- fail (printf "podLabels cannot set %s, by which the Deployment and the Service find their pods" $label) }}
{{- end }}
{{- end }}
{{- end }}
