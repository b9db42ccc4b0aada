# An uninstall hands to the stock controller all that rollcall holds back. This lists that, and stops the uninstall unless it is
# nothing. Being nothing, it also leaves that controller with no work to sleep on. It then removes any cordon or helper
# pod that the controller has left. `helm uninstall --no-hooks` skips it.
apiVersion: batch/v1
kind: Job
metadata:
  name: rollcall-held
  {{- include "rollcall.metadata" . | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  # Within Helm's 5 minutes, so that a pod that cannot start is not left behind.
  activeDeadlineSeconds: 240
  # Helm leaves a hook that has failed, and --no-hooks does not remove it.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        {{- /* Under the controller's name, its Services and disruption budget would select this pod. */}}
        {{- merge (dict "app.kubernetes.io/name" "rollcall-held") (include "rollcall.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      {{- include "rollcall.pod" . | trim | nindent 6 }}
      {{- with (.Values.affinity | default dict).nodeAffinity }}
      affinity:
        nodeAffinity:
          {{- toYaml . | nindent 10 }}
      {{- end }}
      containers:
      - name: held
        {{- include "rollcall.container" . | trim | nindent 8 }}
        args: [held, --cleanup]
        {{- with include "rollcall.apiServer" . }}
        env:
        {{- . | nindent 8 }}
        {{- end }}
