{{/* A Service's name has at most 63 characters, "-headless" included. */}}
{{- define "tensord.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tensord" .Release.Name) (contains "tensord" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 54 | trimSuffix "-" -}}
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

{{- define "tensord.serviceAccount" -}}
{{- $account := .Values.serviceAccount | default dict -}}
{{- $account.name | default ($account.create | default false | ternary (include "tensord.name" .) "") -}}
{{- end }}

{{/* Takes a list of the defaults and what is laid over them. */}}
{{- define "tensord.overlay" -}}
{{- $result := first . -}}
{{- range $key, $value := last . -}}
{{- $result = set $result $key $value -}}
{{- if kindIs "invalid" $value }}{{ $result = unset $result $key }}{{ end -}}
{{- end -}}
{{- toJson $result -}}
{{- end }}
