apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: logs.inherited
  annotations: {rollcall.dev/cluster-policy: agents, rollcall.dev/daemonset: logs}
spec:
  rollout:
    gates: {maxRestarts: 2, progressDeadline: 10m}
    maxDown: 10%
    nodePreparation: None
    onFailure: Rollback
status:
  observedGeneration: 1
  mode: Companion
  webhook: true
  daemonSetUID: 5f0c1c9e-7a52-4c0b-9d55-0d8f6f3b1a11
  guarded: true
  coverageBefore: 12
  stableRevision: 6b5d8f9c7
  targetRevision: 6b5d8f9c7
