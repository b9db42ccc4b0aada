{{- if include "rollcall.webhooks" . }}
# The controller fills this in, and each caBundle below. The chart names neither field, so no apply or diff touches them.
apiVersion: v1
kind: Secret
metadata:
  name: rollcall-webhook
  {{- include "rollcall.metadata" . | nindent 2 }}
type: Opaque
---
apiVersion: v1
kind: Service
metadata:
  name: rollcall-webhook
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "rollcall.selector" . | nindent 4 }}
  ports:
  - {name: https, port: {{ int .Values.webhooks.servicePort }}, targetPort: webhooks, protocol: TCP}
{{- range .Files.Get "files/webhooks.yaml" | splitList "\n---\n" }}
{{- $configuration := fromYaml . }}
{{- $_ := set $configuration.metadata "labels" (include "rollcall.labels" $ | fromYaml) }}
{{- range $configuration.webhooks }}
{{- $_ := set .clientConfig.service "namespace" $.Release.Namespace }}
{{- $_ := set .clientConfig.service "port" (int $.Values.webhooks.servicePort) }}
{{- if $.Values.webhooks.namespaceSelector }}{{ $_ := set . "namespaceSelector" $.Values.webhooks.namespaceSelector }}{{ end }}
{{- end }}
---
{{ toYaml $configuration }}
{{- end }}
{{- end }}
