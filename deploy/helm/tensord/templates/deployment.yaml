{{- /* An upgrade with --reuse-values lacks any value that is newer than its release. */}}
{{- $v := .Values }}
{{- if and $v.tls.mutual (not $v.tls.secretName) }}
{{- fail "tls.mutual needs tls.secretName" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tensord.metadata" . | nindent 2 }}
spec:
  {{- if not $v.autoscaling.enabled }}
  replicas: {{ $v.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "tensord.selector" . | nindent 6 }}
  minReadySeconds: {{ $v.minReadySeconds | default 0 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {{- merge (include "tensord.labels" . | fromYaml) $v.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson $v.podAnnotations }}
    spec:
      {{- with include "tensord.serviceAccount" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: {{ ($v.serviceAccount).automountToken | default false }}
      {{- with $v.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      # They would add TENSORD_* variables, which the server reads as flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $v.drain.delaySeconds $v.drain.timeoutSeconds 5 }}
      imagePullSecrets: {{ toJson $v.image.pullSecrets }}
      nodeSelector: {{ toJson $v.nodeSelector }}
      tolerations: {{ toJson $v.tolerations }}
      affinity: {{ toJson $v.affinity }}
      topologySpreadConstraints:
        {{- $selector := dict "labelSelector" (dict "matchLabels" (include "tensord.selector" . | fromYaml)) }}
        {{- $spread := dict "topologyKey" "kubernetes.io/hostname" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" }}
        {{- range $v.topologySpreadConstraints | default (list $spread) }}
        - {{ include "tensord.overlay" (list (deepCopy $selector) .) }}
        {{- end }}
      {{- $user := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{ include "tensord.overlay" (list $user $v.podSecurityContext) }}
      {{- $locked := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
      {{- $given := deepCopy ($v.securityContext | default dict) }}
      {{- if kindIs "map" $given.capabilities }}
      {{- $given = set $given "capabilities" (include "tensord.overlay" (list $locked.capabilities $given.capabilities) | fromJson) }}
      {{- end }}
      {{- $locked = include "tensord.overlay" (list $locked $given) }}
      initContainers: {{ toJson $v.initContainers }}
      containers:
        - name: tensord
          image: "{{ $v.image.repository }}:{{ $v.image.tag }}"
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            - --log-format=json
            {{- if ($v.http).enabled }}
            - --http-listen=[::]:8000
            {{- end }}
            - --drain-delay={{ $v.drain.delaySeconds }}s
            - --drain-timeout={{ $v.drain.timeoutSeconds }}s
            {{- if $v.models.volume }}
            - {{ printf "--model-repository=/models/%s" $v.models.subPath | quote }}
            - --repository-poll={{ $v.models.pollSeconds }}s
            {{- if $v.models.required }}
            - --require-models
            {{- end }}
            {{- end }}
            {{- if $v.tls.secretName }}
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            {{- end }}
            {{- if $v.tls.mutual }}
            - --tls-client-ca=/secrets/tls/ca.crt
            {{- end }}
            {{- if $v.tokens.secretName }}
            - {{ printf "--token-file=/secrets/tokens/%s" $v.tokens.key | quote }}
            {{- end }}
            {{- range $v.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson $v.extraEnv }}
          ports:
            {{- if ($v.http).enabled }}
            - {name: http, containerPort: 8000}
            {{- end }}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            {{- if $v.tls.secretName }}
            # The kubelet's gRPC probe does not speak TLS.
            httpGet: {path: /readyz, port: metrics}
            {{- else }}
            grpc: {port: 8001}
            {{- end }}
            periodSeconds: 5
            timeoutSeconds: 4
          resources: {{ toJson $v.resources }}
          securityContext: {{ $locked }}
          # Whole volumes, since a subPath mount would never see an update.
          volumeMounts:
            {{- if $v.models.volume }}
            - {name: models, mountPath: /models, readOnly: true}
            {{- end }}
            {{- range $name := list "tls" "tokens" }}
            {{- if (get $v $name).secretName }}
            - {name: {{ $name }}, mountPath: /secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- range $v.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- range $v.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
        {{- with $v.models.volume }}
        - {{ merge (dict "name" "models") . | toJson }}
        {{- end }}
        {{- range $name := list "tls" "tokens" }}
        {{- with (get $v $name).secretName }}
        - {name: {{ $name }}, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- end }}
