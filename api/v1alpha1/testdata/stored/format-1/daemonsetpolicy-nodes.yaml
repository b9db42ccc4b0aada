# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
spec:
  startupTaint: example.com/cni-not-ready
  rollout:
    exclusionGroup: network
    newNodes: Target
    maxDown: 10%
    nodePreparation: None
    onFailure: Halt
    gates:
      maxRestarts: 2
      progressDeadline: 10m
status:
  nodeActions: true
  lockedNodes: [{node: node-3, heldBy: kube-system/kube-proxy}]
  stableRevision: 6b5d8f9c7
  targetRevision: 5d4c3b2f8
  progress:
    admitsNewNodes: true
    targetForNewSince: "2026-01-05T10:00:00Z"
