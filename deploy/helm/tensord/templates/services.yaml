apiVersion: v1
kind: Service
metadata: {{- include "tensord.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tensord.selector" . | nindent 4 }}
  ports:
    - name: grpc
      port: {{ .Values.service.port }}
      targetPort: grpc
      appProtocol: {{ if .Values.tls.secretName }}tls{{ else }}grpc{{ end }}
    {{- if (.Values.http).enabled }}
    - name: http
      port: {{ .Values.http.port | default 8000 }}
      targetPort: http
      appProtocol: {{ if .Values.tls.secretName }}https{{ else }}http{{ end }}
    {{- end }}
---
# Its name gives every pod's address, so that clients can balance call by call.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tensord.name" . }}-headless
  labels: {{- include "tensord.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "tensord.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
    - {name: metrics, port: 8002, targetPort: metrics}
