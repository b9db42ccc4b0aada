# As the controller stored it. Every later release must read it without loss: do not edit it.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  creationTimestamp: '2026-12-26T08:41:17Z'
  generation: 1
  name: agent
  namespace: default
  resourceVersion: '548'
  uid: d7ba00b0-7626-4bc3-b8f0-6f5e1827008d
spec:
  eligibility:
    cordoned: Hold
    noScheduleTaint: Remove
    notReady: Hold
    pressure: Hold
  removal:
    grace: 1s
    limit: 2
  rollout:
    gates:
      maxRestarts: 1
      progressDeadline: 5m
      prometheus:
      - max: '5'
        min: '0'
        name: drops
        query: sum(rate(drops_total{node=~"$nodes"}[2m]))
    maxDown: 2
    maxUnavailable: 25%
    minInterval: 1s
    nodePreparation: None
    onFailure: Rollback
    waitFor:
    - kind: DaemonSet
      name: proxy
      sameLabel: release
    waves:
    - approval: Manual
      count: 1
      name: canary
      selector:
        matchExpressions:
        - key: retired
          operator: DoesNotExist
        matchLabels:
          pool: main
      soak: 1s
      spreadBy: topology.kubernetes.io/zone
    - approval: Auto
      eachValueOf: topology.kubernetes.io/zone
      maxUnavailable: 1
      name: zones
      soak: 2m
    windows:
    - cron: 0 * * * *
      duration: 2h
      timeZone: Europe/Berlin
status:
  conditions:
  - lastTransitionTime: '2026-12-26T08:41:18Z'
    message: 'wave zones/zone-a: updating node-7'
    observedGeneration: 1
    reason: Updating
    status: 'False'
    type: Ready
  - lastTransitionTime: '2026-12-26T08:41:23Z'
    message: 'wave zones/zone-a: updating node-7'
    observedGeneration: 1
    reason: Updating
    status: 'True'
    type: Reconciling
  - lastTransitionTime: '2026-12-26T08:41:23Z'
    message: ''
    observedGeneration: 1
    reason: Updating
    status: 'False'
    type: Stalled
  daemonSetUID: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  excused:
    names:
    - node-7
  failedRevisions:
  - message: 'on node-1, its pod restarted more than once: container agent keeps crashing (exit code 1)'
    nodes:
    - node-1
    reason: TooManyRestarts
    revision: 77f7c767cb
    time: '2026-12-26T08:41:21.809306Z'
  lastSlotTime: '2026-12-26T08:41:29.628503Z'
  mode: Replace
  nodes:
    available: 5
    desired: 6
    ineligible: 1
    starting: 1
    updated: 2
  observedDaemonSetGeneration: 3
  observedGeneration: 1
  phase: Progressing
  progress:
    admitsNewNodes: true
    members:
    - nodes:
        names:
        - node-1
      wave: canary
    wave:
      begun: true
      name: zones
      value: zone-a
  reason: 'wave zones/zone-a: updating node-7'
  removals:
    recent:
    - count: 1
      time: '2026-12-26T08:41:19.841795Z'
  slots:
  - node: node-7
    nodeUID: 750e5ffc-8b41-4d8e-b0bb-a09213420e7a
    revision: 84f445ccd5
    since: '2026-12-26T08:41:29.628503Z'
  stableRevision: dc6498b88
  targetRevision: 84f445ccd5
  wave: zones/zone-a
