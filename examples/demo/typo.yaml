# The DaemonSet of `make demo`, with a slip in its nodeSelector that would take the pod off every node.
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
      nodeSelector:
        kubernetes.io/os: linxu
      containers:
      - name: agent
        image: example.com/agent:v4
        readinessProbe:
          httpGet: {path: /ready, port: 8080}
