# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
spec:
  rollout:
    maxDown: 10%
    nodePreparation: None
    onFailure: Halt
    probation: 20m
    gates: {maxFailedNodes: 5%, maxRestarts: 2, progressDeadline: 10m}
status:
  stableNeverAvailable: true
  formerRevisions: [5d4c3b2f8, 4c3b2f8d7]
  probationStart: "2026-03-06T11:00:00.000000Z"
  reversion: {from: 7c6b5d8f9, time: "2026-03-06T11:00:00.000000Z"}
  displaced: {names: [node-3]}
  nodeRecords:
  - node: node-1
    nodeUID: 3f2c1a9e-7b64-4d0a-9c55-0e8d6b1f4a27
    unavailableSince: "2026-03-06T11:00:00.000000Z"
    nodeDown: true
    shutDown: true
    reboots: 2
    lastReboot: "2026-03-06T11:00:00.000000Z"
    failedPods: 1
    evicted: true
    lastFailedPod: 0b1c2d3e-7b64-4d0a-9c55-0e8d6b1f4a27
    pod: 9a8b7c6d-7b64-4d0a-9c55-0e8d6b1f4a27
    ignoredRestarts: 2
  progress:
    wave: {name: wave-2, key: "#1a2b3c4d", first: true, interruptions: 1, soaked: true}
    passed: [canary]
    proven: true
    extraNodes: 1
    stableWasFailing: true
    withdrawn: {names: [node-5]}
    removalsApproved: true
    lostNodes:
    - {node: node-2, nodeUID: 5e4d3c2b-7b64-4d0a-9c55-0e8d6b1f4a27, shutDown: true}
  removals:
    held: 3
    forTemplate: true
    inGrace:
    - {node: node-4, since: "2026-03-06T11:00:00.000000Z"}
