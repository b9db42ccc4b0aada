{{/* What follows from several values. The first four are "true" or empty. */}}

{{- define "rollcall.webhooks" -}}
{{ if and (eq .Values.mode "companion") .Values.webhooks.enabled }}true{{ end }}
{{- end }}

{{- define "rollcall.guard" -}}
{{ if and (eq .Values.mode "companion") .Values.guard.enabled }}true{{ end }}
{{- end }}

{{/* Whether the network's own DaemonSets depend on rollcall, which must then run without them. */}}
{{- define "rollcall.belowNetwork" -}}
{{ if or (eq .Values.mode "replace") .Values.defaultPolicy.enabled }}true{{ end }}
{{- end }}

{{- define "rollcall.hostNetwork" -}}
{{- $asked := ternary .Values.hostNetwork .Values.defaultPolicy.enabled (kindIs "bool" .Values.hostNetwork) -}}
{{ if or (eq .Values.mode "replace") $asked }}true{{ end }}
{{- end }}

{{- define "rollcall.webhookPort" -}}
{{ int .Values.webhooks.port | default (ternary 10250 10292 (empty (include "rollcall.hostNetwork" .))) }}
{{- end }}

{{/* The file of endpoints that the values give; empty if they give none. */}}
{{- define "rollcall.endpointsFile" -}}
{{- with .Values.endpoints }}
{{- $file := dict "prometheus" (.prometheus | default nil) "gates" .gates }}
{{- range $key, $value := pick . "notifications" "clusterName" "kubeContext" }}{{ if $value }}{{ $_ := set $file $key $value }}{{ end }}{{ end }}
{{- if or .prometheus .gates .notifications (and .existingSecret (or .clusterName .kubeContext)) }}{{ toYaml $file }}{{ end }}
{{- end }}
{{- end }}

{{/* The name of the Secret that has the file of endpoints; empty if there is none. */}}
{{- define "rollcall.endpointsSecret" -}}
{{- if include "rollcall.endpointsFile" . }}rollcall-endpoints{{ else }}{{ (.Values.endpoints).existingSecret | default "" }}{{ end }}
{{- end }}

{{/* Not empty if some endpoint may be a Service. Slack is none, and must be reached when a bad release has broken cluster DNS. */}}
{{- define "rollcall.asksServices" -}}
{{- with .Values.endpoints }}
{{- if or .existingSecret .prometheus .gates }}true{{ end }}
{{- range .notifications }}{{ if not (hasPrefix "https://hooks.slack.com/" .url) }}true{{ end }}{{ end }}
{{- end }}
{{- end }}

{{/* Cluster DNS needs the pod network. Under the default policy, only endpoints are worth depending on it. */}}
{{- define "rollcall.dnsPolicy" -}}
{{- if .Values.dnsPolicy }}{{ .Values.dnsPolicy }}
{{- else if not (include "rollcall.hostNetwork" .) }}ClusterFirst
{{- else if or (eq .Values.mode "replace") (and .Values.defaultPolicy.enabled (not .Values.controller.prometheusURL) (not (include "rollcall.asksServices" .))) }}Default
{{- else }}ClusterFirstWithHostNet
{{- end }}
{{- end }}

{{/* The variables that lead a pod to the API server, as items of env. */}}
{{- define "rollcall.apiServer" -}}
{{- with .Values.apiServer.host -}}
- {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
- {name: KUBERNETES_SERVICE_PORT, value: {{ int $.Values.apiServer.port | quote }}}
{{- end }}
{{- end }}

{{- define "rollcall.usualStockUser" -}}
system:serviceaccount:kube-system:daemon-set-controller
{{- end }}

{{/*
The users that the guard names, with commas between them. Those who collect garbage, empty namespaces, evict from dead
nodes or are rollcall itself are left out: blocking one would keep pods for ever.
*/}}
{{- define "rollcall.stockUsers" -}}
{{- $users := without (uniq .Values.guard.stockUsers) "system:kube-controller-manager" (printf "system:serviceaccount:%s:rollcall" .Release.Namespace) }}
{{- range list "generic-garbage-collector" "pod-garbage-collector" "namespace-controller" "node-controller" }}
{{- $users = without $users (print "system:serviceaccount:kube-system:" .) }}
{{- end }}
{{- join "," $users | default (include "rollcall.usualStockUser" .) }}
{{- end }}
