# Replace mode as a static pod, for each control-plane node's /etc/kubernetes/manifests. Put your image's repository in
# place of REPOSITORY. The kubeconfig is the user rollcall's, whose rights are in rbac.yaml; user 65532 must be able to read it.
apiVersion: v1
kind: Pod
metadata:
  name: rollcall
  namespace: kube-system
  labels: {app.kubernetes.io/name: rollcall, tier: control-plane}
spec:
  hostNetwork: true
  # The node's DNS knows no Service. For a --prometheus-url that names one, use ClusterFirstWithHostNet, but only if the
  # kubeconfig's server is an IP address: cluster DNS may need rollcall to start.
  dnsPolicy: Default
  # The kubelet does not look a static pod's class up, so it needs the number too.
  priorityClassName: system-node-critical
  priority: 2000001000
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
  - name: rollcall
    image: REPOSITORY:0.1.0
    args:
    - controller
    - --mode=replace
    - --kubeconfig=/etc/kubernetes/rollcall.conf
    - --health-probe-bind-address=127.0.0.1:10291
    - --metrics-bind-address=:10290
    - --node-name=$(NODE_NAME)
    env:
    - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
    ports:
    - {name: health, containerPort: 10291}
    - {name: metrics, containerPort: 10290}
    startupProbe:
      httpGet: {host: 127.0.0.1, port: health, path: /healthz}
      periodSeconds: 2
      timeoutSeconds: 2
      failureThreshold: 30
    livenessProbe:
      httpGet: {host: 127.0.0.1, port: health, path: /healthz}
      timeoutSeconds: 5
      failureThreshold: 6
    readinessProbe:
      httpGet: {host: 127.0.0.1, port: health, path: /readyz}
      periodSeconds: 5
      timeoutSeconds: 5
    resources:
      requests: {cpu: 100m, memory: 128Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - {name: kubeconfig, mountPath: /etc/kubernetes/rollcall.conf, readOnly: true}
  volumes:
  - name: kubeconfig
    hostPath: {path: /etc/kubernetes/rollcall.conf, type: File}
