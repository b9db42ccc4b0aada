{{- with include "rollcall.endpointsFile" . }}
apiVersion: v1
kind: Secret
metadata:
  name: rollcall-endpoints
  {{- include "rollcall.metadata" $ | nindent 2 }}
data:
  endpoints.yaml: {{ b64enc . | quote }}
{{- end }}
