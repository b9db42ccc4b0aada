{{- $webhooks := include "rollcall.webhooks" . }}
{{- $hostNetwork := include "rollcall.hostNetwork" . }}
{{- $healthHost := ternary "127.0.0.1" "" (not (empty $hostNetwork)) }}
{{- $endpointsSecret := include "rollcall.endpointsSecret" . }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- /* The controller reads the file only as it starts. */}}
{{- with include "rollcall.endpointsFile" . }}{{ $_ := set $annotations "checksum/endpoints" (sha256sum .) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollcall
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    {{- if $hostNetwork }}
    # A new pod may need the very node whose ports an old one holds.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  template:
    metadata:
      labels:
        {{- merge (include "rollcall.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "rollcall.pod" . | trim | nindent 6 }}
      {{- include "rollcall.placement" . | trim | nindent 6 }}
      containers:
      - name: rollcall
        {{- include "rollcall.container" . | trim | nindent 8 }}
        args:
        - controller
        - --mode={{ .Values.mode }}
        - --leader-elect-resource-namespace={{ .Release.Namespace }}
        - --health-probe-bind-address={{ $healthHost }}:{{ int .Values.health.port }}
        - --metrics-bind-address={{ if .Values.metrics.enabled }}:{{ int .Values.metrics.port }}{{ else }}0{{ end }}
        {{- if $webhooks }}
        - --webhook-port={{ include "rollcall.webhookPort" . }}
        - --webhook-namespace={{ .Release.Namespace }}
        {{- end }}
        {{- if include "rollcall.guard" . }}
        - {{ include "rollcall.stockUsers" . | print "--stock-users=" | quote }}
        {{- end }}
        {{- if (.Values.nodeActions).enabled }}
        - {{ uniq .Values.nodeActions.namespaces | join "," | print "--node-action-namespaces=" | quote }}
        {{- end }}
        - --node-name=$(NODE_NAME)
        {{- if $endpointsSecret }}
        - --endpoints=/etc/rollcall/endpoints/endpoints.yaml
        {{- end }}
        {{- with .Values.controller }}
        - --leader-elect-lease-duration={{ .leaderElection.leaseDuration }}
        - --leader-elect-renew-deadline={{ .leaderElection.renewDeadline }}
        - --leader-elect-retry-period={{ .leaderElection.retryPeriod }}
        - --kube-api-qps={{ .kubeAPIQPS }}
        - --kube-api-burst={{ int .kubeAPIBurst }}
        - --deletions-max-age={{ .deletions.maxAge }}
        - --deletions-max-count={{ int .deletions.maxCount }}
        - --log-format={{ .logFormat }}
        - --v={{ int .verbosity }}
        {{- with .prometheusURL }}
        - {{ print "--prometheus-url=" . | quote }}
        {{- end }}
        {{- range .extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- end }}
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        {{- with include "rollcall.apiServer" . }}
        {{- . | nindent 8 }}
        {{- end }}
        {{- with .Values.controller.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        # On the host's network these become host ports, so the scheduler gives each replica a node of its own.
        ports:
        - {name: health, containerPort: {{ int .Values.health.port }}, protocol: TCP}
        {{- if .Values.metrics.enabled }}
        - {name: metrics, containerPort: {{ int .Values.metrics.port }}, protocol: TCP}
        {{- end }}
        {{- if $webhooks }}
        - {name: webhooks, containerPort: {{ include "rollcall.webhookPort" . }}, protocol: TCP}
        {{- end }}
        # The port opens once the controller has checked its rights, which it gives 20 s.
        startupProbe:
          httpGet: {path: /healthz, port: health{{ with $healthHost }}, host: {{ . }}{{ end }}}
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 30
        livenessProbe:
          httpGet: {path: /healthz, port: health{{ with $healthHost }}, host: {{ . }}{{ end }}}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: health{{ with $healthHost }}, host: {{ . }}{{ end }}}
          periodSeconds: 5
          timeoutSeconds: 5
        {{- if $webhooks }}
        # The webhooks fail open, so keep answering until the Service has dropped this pod.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        {{- end }}
        {{- $mounts := .Values.extraVolumeMounts | default list }}
        {{- $volumes := .Values.extraVolumes | default list }}
        {{- if $endpointsSecret }}
        {{- $mounts = append $mounts (dict "name" "rollcall-endpoints" "mountPath" "/etc/rollcall/endpoints" "readOnly" true) }}
        {{- $volumes = append $volumes (dict "name" "rollcall-endpoints" "secret" (dict "secretName" $endpointsSecret)) }}
        {{- end }}
        {{- with $mounts }}
        volumeMounts:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
