# The DaemonSet of `make demo`, with a new image that works.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
      annotations:
        sandbox.rollcall.dev/start-delay: 1500ms
    spec:
      containers:
      - name: agent
        image: example.com/agent:v4
        readinessProbe:
          httpGet: {path: /ready, port: 8080}
