# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
spec:
  rollout:
    maxDown: 10%
    nodePreparation: None
    onFailure: Halt
    gates:
      maxRestarts: 2
      progressDeadline: 10m
      workloads: Enabled
      nodeConditions: [KernelDeadlock]
status:
  stableRevision: 6b5d8f9c7
  targetRevision: 7c6f9d8b5
  harm:
    suspects:
    - {id: 5e1f09ab, unready: 2, notStarted: 1, nodeCount: 1, nodes: [node-1], elsewhere: 37, sufferingElsewhere: 1}
    wave: rest
    waitingSince: "2026-01-05T00:02:10.000000Z"
    waitedSeconds: 12
    secondNode: node-2
    dismissedUntil: "2026-01-05T00:01:00.000000Z"
    retried: "2026-01-05T00:00:00.000000Z"
    waived: true
  failedRevisions:
  - revision: 5d4c3b2f8
    reason: WorkloadsHarmed
    nodes: [node-1, node-2]
    time: "2026-01-04T00:00:00.000000Z"
    workloads:
    - {id: 5e1f09ab, unready: 2, nodeCount: 2, nodes: [node-1, node-2], elsewhere: 36}
