{{- /* Mistakes for which the schema could not name the fix. */}}
{{- $webhooks := include "rollcall.webhooks" . }}
{{- $hostNetwork := include "rollcall.hostNetwork" . }}
{{- $webhookPort := include "rollcall.webhookPort" . | int }}

{{- /* A new kind is all that discovery shows of a CRD's age. The controller checks the fields as it starts. */}}
{{- $served := .Capabilities.APIVersions }}
{{- if and .Release.IsUpgrade ($served.Has "rollcall.dev/v1alpha1/DaemonSetPolicy") (not ($served.Has "rollcall.dev/v1alpha1/ClusterDaemonSetPolicy")) }}
{{- fail "the cluster has the CRDs of an earlier release, and Helm does not upgrade CRDs. Nothing was changed. Run `helm show crds CHART | kubectl apply --server-side --force-conflicts -f -` and upgrade again; in a Flux HelmRelease, set spec.upgrade.crds to CreateReplace" }}
{{- end }}

{{- with .Values }}

{{- if not .image.repository }}
{{- fail "image.repository is required: no rollcall image is published, so push the one that `make dist` builds to your own registry, and give its name without a tag" }}
{{- end }}

{{- if not (regexMatch `^([A-Za-z0-9.:\[\]-]+/)?[a-z0-9._/-]*$` .image.repository) }}
{{- fail (printf "image.repository is %q, but must be a lowercase name with no scheme, tag or digest, such as registry.example.com/rollcall: give a tag as image.tag, and a digest as image.digest" .image.repository) }}
{{- end }}

{{- if not (regexMatch `^([A-Za-z0-9.-]*|[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*)$` (.apiServer.host | default "")) }}
{{- fail (printf "apiServer.host is %q, but must be a bare name or IP address, such as 10.0.0.1: leave out https:// and brackets, and give the port as apiServer.port" .apiServer.host) }}
{{- end }}
{{- if and (eq .mode "replace") (not .apiServer.host) }}
{{- fail "apiServer.host is required in replace mode, which must reach the API server before kube-proxy runs: give the host that `kubectl cluster-info` shows, and its port as apiServer.port" }}
{{- end }}

{{- /* On the host's network, ClusterFirst means Default. */}}
{{- $dnsPolicy := include "rollcall.dnsPolicy" $ }}
{{- $nodeDNS := or (eq $dnsPolicy "Default") (and $hostNetwork (eq $dnsPolicy "ClusterFirst")) }}
{{- $endpoints := .endpoints | default dict }}
{{- $addresses := dict "controller.prometheusURL" .controller.prometheusURL "endpoints.prometheus.url" ($endpoints.prometheus).url }}
{{- range $i, $gate := $endpoints.gates }}{{ $_ := set $addresses (printf "endpoints.gates[%d].url" $i) $gate.url }}{{ end }}
{{- range $i, $receiver := $endpoints.notifications }}{{ $_ := set $addresses (printf "endpoints.notifications[%d].url" $i) $receiver.url }}{{ end }}
{{- range $value, $address := $addresses }}
{{- if and $nodeDNS (regexMatch `(?i)^https?://[^/?#]*\.svc(\.cluster\.local)?\.?(:[0-9]+)?([/?#]|$)` ($address | default "")) }}
{{- fail (printf "%s names a Service, which the node's DNS of dnsPolicy %s cannot resolve, so it would never be reached: set dnsPolicy=ClusterFirstWithHostNet (in replace mode, only with an IP address as apiServer.host), or use the Service's cluster IP" $value $dnsPolicy) }}
{{- end }}
{{- end }}
{{- if and $endpoints.existingSecret (include "rollcall.endpointsFile" $) }}
{{- fail "endpoints.existingSecret takes the place of the other values of endpoints: put those in the Secret's endpoints.yaml, or leave the Secret out" }}
{{- end }}
{{- if and .controller.prometheusURL $endpoints.prometheus }}
{{- fail "controller.prometheusURL and endpoints.prometheus both name a Prometheus: keep one of the two" }}
{{- end }}

{{- if and $webhooks $hostNetwork (eq $webhookPort 10250) }}
{{- fail "webhooks.port 10250 is the kubelet's on the host's network: leave it unset for 10292, or choose another" }}
{{- end }}
{{- $ports := list (int .health.port) }}
{{- if .metrics.enabled }}{{ $ports = append $ports (int .metrics.port) }}{{ end }}
{{- if $webhooks }}{{ $ports = append $ports $webhookPort }}{{ end }}
{{- if ne (len $ports) (len (uniq $ports)) }}
{{- fail "health.port, metrics.port and webhooks.port must all differ" }}
{{- end }}

{{- if and .networkPolicy.enabled $hostNetwork }}
{{- fail "networkPolicy.enabled would have no effect on the host's network, which replace mode, hostNetwork and defaultPolicy.enabled use: turn it off, and use the nodes' firewall" }}
{{- end }}
{{- if and .networkPolicy.enabled $webhooks (not .networkPolicy.webhooksFrom) }}
{{- fail "networkPolicy.webhooksFrom is required with networkPolicy.enabled: list where the API server's calls come from, as [{ipBlock: {cidr: 10.0.0.0/28}}]" }}
{{- end }}

{{- if and .metrics.serviceMonitor.enabled .metrics.podMonitor.enabled }}
{{- fail "metrics.serviceMonitor.enabled and metrics.podMonitor.enabled would count everything twice: turn one off" }}
{{- end }}
{{- range $kind := list "serviceMonitor" "podMonitor" "prometheusRule" }}
{{- if and (get $.Values.metrics $kind).enabled (not $.Values.metrics.enabled) }}
{{- fail (printf "metrics.%s.enabled needs metrics.enabled" $kind) }}
{{- end }}
{{- end }}

{{- range .controller.extraArgs }}
{{- if regexMatch "^--(mode|leader-elect|leader-elect-resource-namespace|webhook-port|webhook-namespace|stock-users|node-action-namespaces|metrics-bind-address|health-probe-bind-address)(=|$)" . }}
{{- fail (printf "controller.extraArgs has %s, on which the chart's other objects depend: use the chart's values for it" .) }}
{{- end }}
{{- end }}

{{- end }}
