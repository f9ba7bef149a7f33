{{/* A Service's name has at most 63 characters, "-headless" included. */}}
{{- define "tensord.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tensord" .Release.Name) (contains "tensord" .Release.Name) -}}
{{- $name | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "tensord.selector" -}}
app.kubernetes.io/name: tensord
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tensord.labels" -}}
{{ include "tensord.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "tensord.metadata" -}}
name: {{ include "tensord.name" . }}
labels: {{- include "tensord.labels" . | nindent 2 }}
{{- end }}
