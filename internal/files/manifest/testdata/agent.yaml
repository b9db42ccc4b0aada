apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
  namespace: default
spec:
  selector:
    matchLabels:
      app: agent
  template:
    metadata:
      labels:
        app: agent
    spec:
      hostNetwork: true
      nodeSelector:
        pool: blue
      containers:
      - name: main
        image: example.com/agent:1
        args: [Zürich]
      volumes:
      - name: config
        configMap:
          name: agent
          defaultMode: 420
