apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
      - {name: main, image: {{ .Values.image | quote }}}
---
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
spec:
  rollout:
    onFailure: Rollback
    waves: [{name: canary, count: 1, soak: 0s}]
    probation: 0s
    gates: {maxRestarts: 0}
