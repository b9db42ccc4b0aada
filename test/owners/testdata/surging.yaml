apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: proxy
  labels: {app: proxy}
spec:
  selector:
    matchLabels: {app: proxy}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 2, maxUnavailable: 0}
  template:
    metadata:
      labels: {app: proxy}
    spec:
      containers:
      - name: main
        image: registry.test/proxy:v1
