# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: driver}
spec:
  rollout:
    maxDown: 10%
    nodePreparation: Drain
    onFailure: Halt
    gates: {maxRestarts: 2, progressDeadline: 10m}
    drain:
      podSelector: {matchLabels: {tier: training}}
      resource: nvidia.com/gpu
      timeout: 45m
      force: true
status:
  slots:
  - {node: node-1, revision: 7c6b5d8f9, since: "2026-03-06T11:00:00.000000Z", step: Drain, drainStart: "2026-03-06T11:02:00.000000Z"}
  undrained:
  - node: node-2
    nodeUID: 6f1c1c0e-58a3-4a0e-9d53-0d1b6c1d2a11
    retryAfter: "2026-03-06T11:01:00.000000Z"
    waitingFor: {reason: DisruptionBudget, message: disruption budget shop/web to allow an eviction}
