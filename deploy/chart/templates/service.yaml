apiVersion: v1
kind: Service
{{ include "arbiterd.metadata" . }}
spec:
  {{- if .Values.service.headless }}
  clusterIP: None
  {{- end }}
  selector: {{- include "arbiterd.selector" . | nindent 4 }}
  ports:
    # A mesh must not take TLS for plain gRPC.
    - {name: grpc, port: 7470, targetPort: grpc, appProtocol: {{ ternary "grpc" "tls" (empty .Values.tls.secretName) }}}
    - {name: admin, port: 7471, targetPort: admin, appProtocol: http}
