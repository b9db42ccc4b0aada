# A bad release: its container exits as soon as it starts.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels: {app: agent}
      annotations:
        sandbox.rollcall.dev/behavior: crash # tells simulated nodes so; real ones ignore it
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      terminationGracePeriodSeconds: 1
      containers:
      - name: agent
        image: busybox:1.37
        command: ["false"]
        readinessProbe:
          exec: {command: ["true"]}
