# The cluster in which the files beside this one were stored, with nodes and pods cut to what the planner reads.
#
# agent:v1 is stable, and agent:crash has failed and been rolled back. agent:v2 has passed its canary, node-1, and is in
# the first zone. There node-7, whose old pod was failing, holds the slot. node-6 has lost its label, and its pod.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  annotations:
    deprecated.daemonset.template.generation: '3'
  creationTimestamp: '2026-12-26T08:41:16Z'
  generation: 3
  name: agent
  namespace: default
  resourceVersion: '549'
  uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
spec:
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: agent
  template:
    metadata:
      annotations:
        sandbox.rollcall.dev/start-delay: 4s
      labels:
        app: agent
        release: '1'
    spec:
      containers:
      - image: agent:v2
        imagePullPolicy: IfNotPresent
        name: agent
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      nodeSelector:
        pool: main
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
  updateStrategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
    type: RollingUpdate
status:
  currentNumberScheduled: 6
  desiredNumberScheduled: 6
  numberAvailable: 5
  numberMisscheduled: 0
  numberReady: 5
  numberUnavailable: 1
  observedGeneration: 3
  updatedNumberScheduled: 2
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: '2026-12-26T08:41:11Z'
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-1
    kubernetes.io/os: linux
    pool: main
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-a
  name: node-1
  resourceVersion: '274'
  uid: 023e09a2-660d-4629-9256-b6172d91e6fd
spec: {}
status:
  conditions:
  - lastHeartbeatTime: '2026-12-26T08:41:11Z'
    lastTransitionTime: '2026-12-26T08:41:11Z'
    reason: KubeletReady
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: '2026-12-26T08:41:11Z'
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-2
    kubernetes.io/os: linux
    pool: main
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-b
  name: node-2
  resourceVersion: '275'
  uid: c094e6dc-0094-463a-99f2-fd55161fa14d
spec: {}
status:
  conditions:
  - lastHeartbeatTime: '2026-12-26T08:41:11Z'
    lastTransitionTime: '2026-12-26T08:41:11Z'
    reason: KubeletReady
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: '2026-12-26T08:41:11Z'
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-3
    kubernetes.io/os: linux
    pool: main
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-c
  name: node-3
  resourceVersion: '276'
  uid: 2e01f819-6b8b-4af7-b387-c574edc8b299
spec: {}
status:
  conditions:
  - lastHeartbeatTime: '2026-12-26T08:41:11Z'
    lastTransitionTime: '2026-12-26T08:41:11Z'
    reason: KubeletReady
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: '2026-12-26T08:41:11Z'
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-4
    kubernetes.io/os: linux
    pool: main
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-a
  name: node-4
  resourceVersion: '277'
  uid: ba1a7fa3-c98b-4a1d-a00a-95b9c4edef56
spec: {}
status:
  conditions:
  - lastHeartbeatTime: '2026-12-26T08:41:11Z'
    lastTransitionTime: '2026-12-26T08:41:11Z'
    reason: KubeletReady
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: '2026-12-26T08:41:11Z'
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-5
    kubernetes.io/os: linux
    pool: main
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-b
  name: node-5
  resourceVersion: '278'
  uid: 964c2f32-0e1b-44f4-94b2-0dc28191a2b5
spec: {}
status:
  conditions:
  - lastHeartbeatTime: '2026-12-26T08:41:11Z'
    lastTransitionTime: '2026-12-26T08:41:11Z'
    reason: KubeletReady
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: '2026-12-26T08:41:11Z'
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-6
    kubernetes.io/os: linux
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-c
  name: node-6
  resourceVersion: '387'
  uid: 4e4b1792-fb59-4d3d-836d-d17406c6f1c2
spec: {}
status:
  conditions:
  - lastHeartbeatTime: '2026-12-26T08:41:11Z'
    lastTransitionTime: '2026-12-26T08:41:11Z'
    reason: KubeletReady
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: '2026-12-26T08:41:11Z'
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-7
    kubernetes.io/os: linux
    pool: main
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-a
  name: node-7
  resourceVersion: '280'
  uid: 750e5ffc-8b41-4d8e-b0bb-a09213420e7a
spec: {}
status:
  conditions:
  - lastHeartbeatTime: '2026-12-26T08:41:11Z'
    lastTransitionTime: '2026-12-26T08:41:11Z'
    reason: KubeletReady
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    sandbox.rollcall.dev/start-delay: 100ms
  creationTimestamp: '2026-12-26T08:41:16Z'
  generateName: agent-
  generation: 1
  labels:
    app: agent
    controller-revision-hash: dc6498b88
    pod-template-generation: '1'
    release: '1'
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-b
  name: agent-29xgl
  namespace: default
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: agent
    uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  resourceVersion: '344'
  uid: d5c55eb9-f2ea-4245-b2df-34eea2344ad2
spec:
  containers:
  - image: agent:v1
    name: agent
  nodeName: node-2
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2026-12-26T08:41:17Z'
    status: 'True'
    type: Ready
  phase: Running
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    sandbox.rollcall.dev/start-delay: 100ms
  creationTimestamp: '2026-12-26T08:41:16Z'
  generateName: agent-
  generation: 1
  labels:
    app: agent
    controller-revision-hash: dc6498b88
    pod-template-generation: '1'
    release: '1'
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-b
  name: agent-62bld
  namespace: default
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: agent
    uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  resourceVersion: '366'
  uid: c1c327ee-57ce-4e3d-8d01-1a727674aa4c
spec:
  containers:
  - image: agent:v1
    name: agent
  nodeName: node-5
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2026-12-26T08:41:17Z'
    status: 'True'
    type: Ready
  phase: Running
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    sandbox.rollcall.dev/start-delay: 4s
  creationTimestamp: '2026-12-26T08:41:29Z'
  generateName: agent-
  generation: 1
  labels:
    app: agent
    controller-revision-hash: 84f445ccd5
    pod-template-generation: '3'
    release: '1'
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-a
  name: agent-9796m
  namespace: default
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: agent
    uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  resourceVersion: '546'
  uid: f788511f-5301-472f-971e-b4c0db2f57b8
spec:
  containers:
  - image: agent:v2
    name: agent
  nodeName: node-7
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2026-12-26T08:41:29Z'
    message: 'containers with unready status: [agent]'
    reason: ContainersNotReady
    status: 'False'
    type: Ready
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    sandbox.rollcall.dev/start-delay: 100ms
  creationTimestamp: '2026-12-26T08:41:16Z'
  generateName: agent-
  generation: 1
  labels:
    app: agent
    controller-revision-hash: dc6498b88
    pod-template-generation: '1'
    release: '1'
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-a
  name: agent-hzlw9
  namespace: default
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: agent
    uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  resourceVersion: '370'
  uid: 20a7afb3-9f44-4b5b-b238-8a6ca11ea301
spec:
  containers:
  - image: agent:v1
    name: agent
  nodeName: node-4
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2026-12-26T08:41:17Z'
    status: 'True'
    type: Ready
  phase: Running
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    sandbox.rollcall.dev/start-delay: 4s
  creationTimestamp: '2026-12-26T08:41:23Z'
  generateName: agent-
  generation: 1
  labels:
    app: agent
    controller-revision-hash: 84f445ccd5
    pod-template-generation: '3'
    release: '1'
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-a
  name: agent-lwd92
  namespace: default
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: agent
    uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  resourceVersion: '523'
  uid: 352dd969-e165-458a-99ae-949a5363cc81
spec:
  containers:
  - image: agent:v2
    name: agent
  nodeName: node-1
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2026-12-26T08:41:28Z'
    status: 'True'
    type: Ready
  phase: Running
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    sandbox.rollcall.dev/start-delay: 100ms
  creationTimestamp: '2026-12-26T08:41:16Z'
  generateName: agent-
  generation: 1
  labels:
    app: agent
    controller-revision-hash: dc6498b88
    pod-template-generation: '1'
    release: '1'
    topology.kubernetes.io/region: sandbox
    topology.kubernetes.io/zone: zone-c
  name: agent-s7gm8
  namespace: default
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: agent
    uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  resourceVersion: '363'
  uid: 9de6dc8b-cace-4973-9486-f028887d1fd2
spec:
  containers:
  - image: agent:v1
    name: agent
  nodeName: node-3
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2026-12-26T08:41:17Z'
    status: 'True'
    type: Ready
  phase: Running
