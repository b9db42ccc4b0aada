apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  setting: {{ .Values.setting | quote }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata:
      labels: {app: agent}
      annotations:
        sandbox.rollcall.dev/reads-config: "true"
        checksum/settings: {{ sha256sum .Values.setting }}
    spec:
      nodeSelector: { {{- .Values.scopeLabel }}: {{ .Release.Namespace -}} }
      containers:
      - name: main
        image: {{ .Values.image }}
        volumeMounts: [{name: settings, mountPath: /etc/agent}]
      volumes:
      - {name: settings, configMap: {name: settings}}
