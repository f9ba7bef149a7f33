{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tensord.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tensord.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{ toJson .egress }}
  # A rule with no peers would admit everyone, so it is left out.
  ingress:
    {{- with .clients }}
    - {from: {{ toJson . }}, ports: [{port: grpc}, {port: http}]}
    {{- end }}
    {{- with .scrapers }}
    - {from: {{ toJson . }}, ports: [{port: metrics}]}
    {{- end }}
{{- end }}
{{- end }}
