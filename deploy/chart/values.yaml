# companion: work beside the stock DaemonSet controller.
# replace: do its whole job. It must be off, and apiServer.host must be set.
mode: companion

defaultPolicy:
  # Make the ClusterDaemonSetPolicy `default`, which covers every RollingUpdate DaemonSet that no other policy does. The CNI
  # and kube-proxy are among them, so this also changes the defaults of hostNetwork, dnsPolicy and tolerations.
  enabled: false
  # A DaemonSetPolicy's spec. Helm merges yours into this one, so Rollback stays until you give onFailure: Halt, and
  # rollout until you give rollout: null.
  spec:
    rollout:
      onFailure: Rollback

# Companion mode only. A ValidatingAdmissionPolicy that keeps the stock controller from deleting the pods of a DaemonSet
# that has a policy. Without it, only OnDelete DaemonSets are paced.
guard:
  enabled: true
  # The users as whom the stock DaemonSet controller acts, and no other controller does. The garbage collector must never be
  # blocked, so system:kube-controller-manager is left out, with a warning.
  stockUsers:
  - system:serviceaccount:kube-system:daemon-set-controller

history:
  # Two ValidatingAdmissionPolicies under which no user can record another's name. Without them, names are shown as unverified.
  verifyUsers: true

# A policy's nodePreparation: Drain, exclusionGroup and startupTaint act beyond its namespace, and work only in those listed here.
nodeActions:
  # Let the controller patch nodes and evict pods.
  enabled: false
  # As [kube-system, gpu-operator], or ["*"] for all. Whoever may write a DaemonSet or a policy in one of them can have any node drained.
  namespaces: []

image:
  # Required. No image is published: push the one that `make dist` builds to a registry of your own.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # As sha256:HEX. It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# As [{name: SECRET}].
imagePullSecrets: []

# One leads. On the host's network each needs a node of its own.
replicas: 2

# An address of the API server that works without kube-proxy, the pod network and cluster DNS, and that its certificate
# names. Required in replace mode, and advised with defaultPolicy.enabled. Without it,
# the controller uses the Service `kubernetes`.
apiServer:
  host: ""
  port: 6443

controller:
  # The Prometheus that policies' gates query, if it needs no credentials. For a Service's name in replace mode, see dnsPolicy.
  prometheusURL: ""
  kubeAPIQPS: 50
  kubeAPIBurst: 100
  # text or json.
  logFormat: text
  verbosity: 0
  # The Lease is in the release's namespace.
  leaderElection:
    leaseDuration: 15s
    renewDeadline: 10s
    retryPeriod: 2s
  # Bounds on each namespace's deletion record.
  deletions:
    maxAge: 168h
    maxCount: 20000
  extraArgs: []
  extraEnv: []

# The addresses and credentials of Prometheus, of webhook gates and of notifications, as in docs/reference/endpoints.md and docs/reference/notifications.md.
# They reach the controller in a Secret.
endpoints:
  # A Secret of your own with the key endpoints.yaml, in place of the values below.
  existingSecret: ""
  # As {url: URL, httpConfig: {}}.
  prometheus: {}
  # As [{name: NAME, url: URL, httpConfig: {}}].
  gates: []
  # As [{name: NAME, url: URL, format: Slack}], or format: CloudEvents. Optional: events, namespaces, retryFor, httpConfig.
  notifications: []
  # What a notification calls this cluster. Default: kubeContext, the name in eksctl's or AKS's node labels, or the start of kube-system's UID.
  clusterName: ""
  # The --context of the commands in a notification. Default: none.
  kubeContext: ""

# Companion mode only. They give the stable revision to the pods that the stock controller creates, as on a node that joins.
webhooks:
  enabled: true
  # Default: 10250, which firewalls usually let the control plane reach because kubelets use it; on the host's network, 10292.
  port: 0
  servicePort: 443
  # The namespaces whose requests they see, as a label selector. Default: all.
  namespaceSelector: {}

health:
  port: 10291

metrics:
  enabled: true
  port: 10290
  # These three need the Prometheus Operator's CRDs. Turn on one monitor at most.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}

# The webhooks do not authenticate their callers. This admits only the peers below, each a list in the form of a
# NetworkPolicy's `from`. It cannot be used on the host's network.
networkPolicy:
  enabled: false
  # Where the API server's calls come from, as [{ipBlock: {cidr: 10.0.0.0/28}}]. Required with the webhooks.
  webhooksFrom: []
  # Who may read the metrics. Default: anyone.
  metricsFrom: []

rbac:
  # Add the roles rollcall-view, rollcall-steer and rollcall-edit to the built-in view, edit and admin.
  aggregate: true

# Outside kube-system, give the controller's requests the priority at the API server that they would have there.
flowSchemas:
  enabled: true

podDisruptionBudget:
  enabled: true

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi

# Companion mode only: replace mode is always on the host's network. Default: as defaultPolicy.enabled.
# Set it to true where the control plane cannot reach pods, and to false where the host's network is forbidden.
hostNetwork: null
# Default: the node's DNS (Default) in replace mode, and with defaultPolicy.enabled unless there is a prometheusURL or an endpoint other than Slack;
# otherwise cluster DNS. ClusterFirstWithHostNet resolves Services' names, and is safe if apiServer.host is an IP address.
dnsPolicy: ""
# Default: system-cluster-critical in replace mode and in kube-system, otherwise none.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
# Replace mode and defaultPolicy.enabled add those that a cluster with no network needs.
# List any other taint that a DaemonSet has to lift.
tolerations: []
# Default in replace mode: prefer control-plane nodes.
affinity: {}
# Default: spread over nodes where possible.
topologySpreadConstraints: []
podLabels: {}
podAnnotations:
  # Keeps the pods off EKS Fargate, where port 10250 is the kubelet's and there is no host's network.
  eks.amazonaws.com/compute-type: ec2
# As in a pod and its container; for example, a private CA's certificate as one more file in /etc/ssl/certs.
extraVolumes: []
extraVolumeMounts: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
