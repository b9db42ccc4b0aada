{{- $webhooks := include "rollcall.webhooks" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollcall
  {{- include "rollcall.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
rules:
{{ .Files.Get "files/rbac/common.yaml" | trim }}
{{- if eq .Values.mode "replace" }}
{{ .Files.Get "files/rbac/replace.yaml" | trim }}
{{- end }}
{{- if include "rollcall.guard" . }}
{{- $accounts := list }}
{{- range include "rollcall.stockUsers" . | splitList "," }}
{{- if hasPrefix "system:serviceaccount:" . }}{{ $accounts = append $accounts (splitList ":" . | last) }}{{ end }}
{{- end }}
{{- /* A rule with no names would be for every ServiceAccount. */}}
{{- with $accounts }}
{{ $.Files.Get "files/rbac/guard.yaml" | replace "[daemon-set-controller]" (uniq . | toJson) | trim }}
{{- end }}
{{- end }}
{{- if $webhooks }}
{{ .Files.Get "files/rbac/webhooks.yaml" | trim }}
{{- end }}
{{- if (.Values.nodeActions).enabled }}
{{ .Files.Get "files/rbac/node-actions.yaml" | trim }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollcall
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollcall}
subjects:
- {kind: ServiceAccount, name: rollcall, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollcall
  {{- include "rollcall.metadata" . | nindent 2 }}
rules:
{{ .Files.Get "files/rbac/lease.yaml" | trim }}
{{- if $webhooks }}
{{ .Files.Get "files/rbac/certificate.yaml" | trim }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollcall
  {{- include "rollcall.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rollcall}
subjects:
- {kind: ServiceAccount, name: rollcall, namespace: {{ .Release.Namespace | quote }}}
