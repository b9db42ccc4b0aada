{{/* The fields of a pod's spec that the controller and the uninstall's check have in common. */}}
{{- define "rollcall.pod" -}}
{{- $replace := eq .Values.mode "replace" }}
{{- $belowNetwork := include "rollcall.belowNetwork" . }}
serviceAccountName: rollcall
enableServiceLinks: false
{{- if .Values.priorityClassName }}
priorityClassName: {{ .Values.priorityClassName | quote }}
{{- else if or $replace (eq .Release.Namespace "kube-system") }}
priorityClassName: system-cluster-critical
{{- end }}
{{- if include "rollcall.hostNetwork" . }}
hostNetwork: true
{{- end }}
dnsPolicy: {{ include "rollcall.dnsPolicy" . }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.podSecurityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- if or $belowNetwork .Values.tolerations }}
tolerations:
{{- if $belowNetwork }}
- {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
- {key: CriticalAddonsOnly, operator: Exists}
# A DaemonSet's pod lifts each of these: the network plugin's, or the cloud controller's.
- {key: node.kubernetes.io/not-ready, operator: Exists}
- {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
- {key: node.cilium.io/agent-not-ready, operator: Exists}
- {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
{{- end }}
{{- with .Values.tolerations }}
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The fields that say where the controller's replicas run. */}}
{{- define "rollcall.placement" -}}
{{- if .Values.affinity }}
affinity:
  {{- toYaml .Values.affinity | nindent 2 }}
{{- else if eq .Values.mode "replace" }}
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      preference:
        matchExpressions:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
{{- end }}
topologySpreadConstraints:
{{- with .Values.topologySpreadConstraints }}
{{ toYaml . }}
{{- else }}
{{- /* Not zones too: the scheduler would score no node that lacks that label, and many clusters have none. */}}
- topologyKey: kubernetes.io/hostname
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
  matchLabelKeys: [pod-template-hash]
  labelSelector:
    matchLabels:
      {{- include "rollcall.selector" $ | nindent 6 }}
{{- end }}
{{- end }}

{{/* The fields of a container that the controller and the uninstall's check have in common. */}}
{{- define "rollcall.container" -}}
image: {{ include "rollcall.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- with .Values.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.securityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
