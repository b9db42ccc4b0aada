# __WORD__ is replaced in each copy, and 987654321 by the number of nodes.
parts:
- &t0 "2026-03-01T08:00:00Z"
- &t1 "2026-03-01T08:00:07Z"
- &t2 "2026-03-02T03:00:00Z"
- &container
  name: main
  image: registry.example.com/platform/agent:1.4.2
  imagePullPolicy: IfNotPresent
  args: [--config=/etc/app/config.yaml, --log-level=info]
  env:
  - {name: NODE_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
  - {name: POD_NAMESPACE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}}
  - {name: COLLECTOR, value: "collector.monitoring.svc:4317"}
  ports: [{name: http, containerPort: 8080, protocol: TCP}]
  readinessProbe: &probe {httpGet: {path: /healthz, port: 8080, scheme: HTTP}, periodSeconds: 10, timeoutSeconds: 1, successThreshold: 1, failureThreshold: 3}
  livenessProbe: *probe
  resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  terminationMessagePath: /dev/termination-log
  terminationMessagePolicy: File
  volumeMounts: &mounts
  - {name: config, mountPath: /etc/app, readOnly: true}
  - {name: api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
- &spec
  containers: [*container]
  dnsPolicy: ClusterFirst
  nodeSelector: {kubernetes.io/os: linux}
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  volumes:
  - {name: config, configMap: {name: config, defaultMode: 420}}
  - name: api-access
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3607}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
- &template {metadata: {labels: {app: agent}}, spec: *spec}
- &bound
  <<: *spec
  nodeName: __NODE__
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}
- &running
  name: main
  containerID: containerd://6f1c0e5d7a9b4c3d2e1f0a9b8c7d6e5f4a3b2c1d0e9f8a7b6c5d4e3f__SERIAL__
  image: registry.example.com/platform/agent:1.4.2
  imageID: &digest registry.example.com/platform/agent@sha256:0a1b2c3d4e5f60718293a4b5c6d7e8f90a1b2c3d4e5f60718293a4b5c6d7e8f9
  lastState: {}
  ready: true
  restartCount: 0
  started: true
  state: {running: {startedAt: *t1}}
  volumeMounts: *mounts
- &status
  phase: Running
  qosClass: Burstable
  startTime: *t0
  hostIP: 10.0.12.34
  hostIPs: [{ip: 10.0.12.34}]
  podIP: 10.64.12.34
  podIPs: [{ip: 10.64.12.34}]
  containerStatuses: [*running]
  conditions:
  - &scheduled {type: PodScheduled, status: "True", lastProbeTime: null, lastTransitionTime: *t0}
  - {<<: *scheduled, type: PodReadyToStartContainers}
  - {<<: *scheduled, type: Initialized}
  - {<<: *scheduled, type: ContainersReady, lastTransitionTime: *t1}
  - {<<: *scheduled, type: Ready, lastTransitionTime: *t1}
- &meta {creationTimestamp: *t0, resourceVersion: "48151623", uid: 3f2b8c1e-7d4a-4e9b-a6c5-0000__SERIAL__}
- &owners [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: &uid 9d1e6a52-0c3b-4f78-8e21-5b7a4c6d3e10, controller: true, blockOwnerDeletion: true}]
- &image {names: [*digest, "registry.example.com/platform/agent:1.4.2"], sizeBytes: 84213760}

daemonset:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {<<: *meta, name: agent, namespace: kube-system, uid: *uid, generation: 1, annotations: {deprecated.daemonset.template.generation: "1"}}
  spec:
    revisionHistoryLimit: 10
    selector: {matchLabels: {app: agent}}
    template: *template
    updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  status: {observedGeneration: 1, desiredNumberScheduled: 987654321, currentNumberScheduled: 987654321, updatedNumberScheduled: 987654321}

revision:
  apiVersion: apps/v1
  kind: ControllerRevision
  metadata: {<<: *meta, name: agent-7c9d5f6b84, namespace: kube-system, labels: {app: agent, controller-revision-hash: 7c9d5f6b84}, ownerReferences: *owners}
  data: {spec: {template: {<<: *template, $patch: replace}}}
  revision: 1

node:
  apiVersion: v1
  kind: Node
  metadata:
    <<: *meta
    name: __NODE__
    annotations: {node.alpha.kubernetes.io/ttl: "0", volumes.kubernetes.io/controller-managed-attach-detach: "true"}
    labels: {kubernetes.io/arch: amd64, kubernetes.io/os: linux, kubernetes.io/hostname: __NODE__, node.kubernetes.io/instance-type: large, topology.kubernetes.io/region: north, topology.kubernetes.io/zone: __ZONE__}
  spec: {podCIDR: 10.64.12.0/24, podCIDRs: [10.64.12.0/24], providerID: "example://__ZONE__/__NODE__"}
  status:
    addresses: [{type: InternalIP, address: 10.0.12.34}, {type: Hostname, address: __NODE__}]
    allocatable: &room {cpu: 7910m, memory: 31792968Ki, ephemeral-storage: "95491281146", hugepages-2Mi: "0", pods: "110"}
    capacity: *room
    conditions:
    - &calm {type: MemoryPressure, status: "False", reason: KubeletHasSufficientMemory, message: enough memory, lastHeartbeatTime: *t2, lastTransitionTime: *t0}
    - {<<: *calm, type: DiskPressure, reason: KubeletHasNoDiskPressure, message: enough disk}
    - {<<: *calm, type: PIDPressure, reason: KubeletHasSufficientPID, message: enough process IDs}
    - {<<: *calm, type: Ready, status: "True", reason: KubeletReady, message: ready}
    daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
    images: [*image, *image, *image, *image, *image, *image, *image, *image, *image, *image, *image, *image, *image, *image, *image, *image]
    nodeInfo: {architecture: amd64, containerRuntimeVersion: "containerd://2.1.4", kernelVersion: 6.12.40, kubeletVersion: v1.37.2, operatingSystem: linux, osImage: Linux}

daemon: &daemon
  apiVersion: v1
  kind: Pod
  metadata:
    <<: *meta
    name: agent-__SERIAL__
    generateName: agent-
    namespace: kube-system
    labels: {app: agent, controller-revision-hash: 7c9d5f6b84, pod-template-generation: "1"}
    ownerReferences: *owners
  spec:
    <<: *bound
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [__NODE__]}]}]}}}
  status: *status

crashing:
  <<: *daemon
  status:
    <<: *status
    conditions: [*scheduled, {type: Ready, status: "False", reason: ContainersNotReady, lastTransitionTime: *t2}]
    containerStatuses:
    - <<: *running
      ready: false
      started: false
      restartCount: 12
      state: {waiting: {reason: CrashLoopBackOff, message: back-off 5m0s}}
      lastState: {terminated: {exitCode: 1, reason: Error, startedAt: *t2, finishedAt: *t2}}

workload:
  apiVersion: v1
  kind: Pod
  metadata:
    <<: *meta
    name: web-5d8f7b9c64-__SERIAL__
    generateName: web-5d8f7b9c64-
    namespace: __TEAM__
    annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    labels: {app.kubernetes.io/name: web, app.kubernetes.io/part-of: __TEAM__, pod-template-hash: 5d8f7b9c64}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f7b9c64, uid: 51c7e0b9-2a6d-4b83-9f14-8e3d2c1b0a97, controller: true, blockOwnerDeletion: true}]
  spec: *bound
  status: *status
