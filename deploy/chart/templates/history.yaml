{{- /* The values of an earlier release, kept by --reuse-values, have no such key. */}}
{{- if ne (toString (.Values.history).verifyUsers) "false" }}
{{- $controller := printf "system:serviceaccount:%s:rollcall" .Release.Namespace }}
{{- range .Files.Get "files/history.yaml" | replace "system:serviceaccount:kube-system:rollcall" $controller | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "labels" (include "rollcall.labels" $ | fromYaml) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
