{{- $tls := .Values.tls.secretName }}
{{- $ca := .Values.tls.clientCASecretName }}
{{- $tokens := .Values.tokens.secretName }}
{{- if and $ca (not $tls) }}
{{- fail "tls.clientCASecretName needs tls.secretName" }}
{{- end }}
{{- if not (or .Values.allowInsecure (and $tls (or $ca $tokens))) }}
{{- fail "set tls.secretName, and tokens.secretName or tls.clientCASecretName; or set allowInsecure" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "arbiterd.metadata" . }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "arbiterd.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "arbiterd.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "arbiterd.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: arbiterd
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --listen=:7470
            - --admin-listen=:7471
            - --shutdown-delay=5s
            - --shutdown-grace=25s
            {{- if $tls }}
            - --tls-cert=/etc/arbiterd/tls.crt
            - --tls-key=/etc/arbiterd/tls.key
            {{- end }}
            {{- if $ca }}
            - --tls-ca=/etc/arbiterd/ca.crt
            {{- end }}
            {{- if $tokens }}
            - --token-file=/etc/arbiterd/tokens
            {{- end }}
            {{- if .Values.allowInsecure }}
            - --allow-insecure
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7470}
            - {name: admin, containerPort: 7471}
          readinessProbe:
            httpGet: {path: /readyz, port: 7471}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: 7471}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      {{- if or $tls $tokens }}
          # No subPath, or changes to the Secrets would not reach the daemon.
          volumeMounts:
            - {name: secrets, mountPath: /etc/arbiterd, readOnly: true}
      volumes:
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- if $tls }}
              - secret: {name: {{ quote $tls }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
              {{- end }}
              {{- if $ca }}
              - secret: {name: {{ quote $ca }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
              {{- if $tokens }}
              - secret: {name: {{ quote $tokens }}, items: [{key: tokens, path: tokens}]}
              {{- end }}
      {{- end }}
