{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rollcall
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: {{ int .Values.health.port }}, protocol: TCP}]
  {{- if include "rollcall.webhooks" . }}
  - ports: [{port: {{ include "rollcall.webhookPort" . }}, protocol: TCP}]
    from:
    {{- toYaml .Values.networkPolicy.webhooksFrom | nindent 4 }}
  {{- end }}
  {{- if .Values.metrics.enabled }}
  - ports: [{port: {{ int .Values.metrics.port }}, protocol: TCP}]
    {{- with .Values.networkPolicy.metricsFrom }}
    from:
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- end }}
{{- end }}
