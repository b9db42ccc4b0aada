{{- if include "rollcall.guard" . }}
{{- $usual := include "rollcall.usualStockUser" . | list | toJson }}
{{- $users := include "rollcall.stockUsers" . | splitList "," | toJson }}
{{- range .Files.Get "files/guard.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "labels" (include "rollcall.labels" $ | fromYaml) }}
{{- range $object.spec.matchConditions }}
{{- $_ := set . "expression" (replace $usual $users .expression) }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
