{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tensord.name" . }}
  labels: {{- merge (include "tensord.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # Makes the job "tensord", which the alert rules select.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "tensord.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
