# The tutorial's DaemonSet. It does nothing, on every Linux node.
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
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      terminationGracePeriodSeconds: 1
      containers:
      - name: agent
        image: busybox:1.35
        command: [sleep, infinity]
        readinessProbe:
          exec: {command: ["true"]}
