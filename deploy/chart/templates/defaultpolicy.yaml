{{- if .Values.defaultPolicy.enabled }}
apiVersion: rollcall.dev/v1alpha1
kind: ClusterDaemonSetPolicy
metadata:
  name: default
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
spec:
  {{- /* Any other cluster policy outranks it, even one with the default priority and a later name. */}}
  priority: -1
  policy:
    {{- .Values.defaultPolicy.spec | default dict | toYaml | nindent 4 }}
{{- end }}
