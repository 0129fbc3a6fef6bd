{{- include "arbiterd.check" . }}
{{- $tls := .Values.tls.secretName }}
{{- $ca := .Values.tls.clientCASecretName }}
{{- $tokens := .Values.tokens.secretName }}
{{- $config := include "arbiterd.configMapName" . }}
{{- $reviewTokens := include "arbiterd.reviewTokensSecretName" . }}
{{- $hasFiles := or $tls $tokens $config }}
{{- $ports := include "arbiterd.ports" . | fromYaml }}
{{- $log := .Values.decisionLog | default dict }}
{{- range .Values.extraArgs }}
{{- /* A log that is named there must not get this chart's rotation, which deletes files. */}}
{{- if regexMatch "^--decision-log(=|$)" . }}{{ $log = dict }}{{ end }}
{{- end }}
{{- $logsToVolume := and $log.enabled (not $log.stdout) }}
{{- $grace := .Values.terminationGracePeriodSeconds | default (ternary 180 30 (hasKey $ports "gateway")) | int }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if and $logsToVolume (not $log.volume) }}
{{- /* Without this, an emptyDir keeps the cluster's autoscaler from removing the node. */}}
{{- $annotations = merge $annotations (dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "decision-log") }}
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
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{ toJson $annotations }}
    spec:
      {{- with include "arbiterd.serviceAccountName" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: {{ (.Values.serviceAccount).automountToken | default false }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ $grace }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      topologySpreadConstraints:
        {{- $overNodes := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" }}
        {{- $ownPods := dict "matchLabels" (include "arbiterd.selector" . | fromYaml) }}
        {{- range .Values.topologySpreadConstraints | default (list $overNodes) }}
        - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $ownPods) | toJson }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: arbiterd
          {{- with .Values.image }}
          image: {{ ternary (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (printf "%s@%s" .repository .digest) (empty .digest) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - --listen=:7470
            - --admin-listen=:7471
            {{- with $ports.http }}
            - --http-listen=:{{ . }}
            {{- end }}
            {{- with $ports.gateway }}
            - --gateway-listen=:{{ . }}
            {{- end }}
            {{- with $ports.review }}
            - --review-listen=:{{ . }}
            - --review-token-file=/etc/arbiterd/review-tokens
            {{- with $.Values.review.url }}
            - {{ printf "--review-url=%s" . | quote }}
            {{- end }}
            {{- end }}
            - --shutdown-delay=5s
            - --shutdown-grace={{ sub $grace 5 }}s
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
            {{- if $config }}
            - --config=/etc/arbiterd/arbiter.yaml
            {{- end }}
            {{- if $logsToVolume }}
            - --decision-log=/var/log/arbiterd/$(POD_NAME).jsonl
            - --decision-log-rotate-bytes={{ $log.rotateBytes | default "64MiB" }}
            - --decision-log-keep={{ $log.keep | default 4 }}
            {{- else if $log.enabled }}
            - --decision-log=-
            {{- end }}
            {{- if $log.enabled }}
            - --decision-log-overflow={{ $log.overflow | default "drop" }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- with include "arbiterd.storeSecretName" . }}
            - {name: ARBITERD_GATEWAY_STORE, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.extraEnvFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            {{- range $name, $port := $ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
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
          {{- if or $hasFiles $logsToVolume .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if $hasFiles }}
            # No subPath, or changes to the files would not reach the daemon.
            - {name: secrets, mountPath: /etc/arbiterd, readOnly: true}
            {{- end }}
            {{- if $logsToVolume }}
            - {name: decision-log, mountPath: /var/log/arbiterd}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
      {{- if or $hasFiles $logsToVolume .Values.extraVolumes }}
      volumes:
        {{- if $hasFiles }}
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
              {{- if $reviewTokens }}
              - secret: {name: {{ quote $reviewTokens }}, items: [{key: tokens, path: review-tokens}]}
              {{- end }}
              {{- if $config }}
              - configMap: {name: {{ quote $config }}, items: [{key: arbiter.yaml, path: arbiter.yaml}]}
              {{- end }}
        {{- end }}
        {{- if $logsToVolume }}
        - name: decision-log
          {{- $log.volume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
