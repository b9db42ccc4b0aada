# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
status:
  observedGeneration: 2
  observedDaemonSetGeneration: 7
  phase: Paused
  reason: paused in wave zones/zone-a
  wave: zones/zone-a
  mode: Companion
  webhook: true
  nodes: {desired: 40, updated: 5, available: 31, starting: 1, failing: 2, unschedulable: 3, nodeDown: 1, terminating: 1,
    missing: 1, misscheduled: 2, ineligible: 4}
  conditions:
  - {type: Ready, status: "False", reason: Paused, message: paused in wave zones/zone-a, observedGeneration: 2,
    lastTransitionTime: "2026-03-06T11:00:00Z"}
  daemonSetUID: 6f1c2d3e-4b5a-4c6d-8e7f-9a0b1c2d3e4f
  stableRevision: 5d8f9c7b6
  targetRevision: 7c6b5d8f9
  paused: true
  progress:
    wave: {name: zones, value: zone-a, pool: 12, begun: true, soakStart: "2026-03-06T11:40:00.250000Z", approved: true}
    members:
    - wave: canary
      nodes: {names: [node-1, node-2], packed: H4sIAAAAAAAAA8vLT0nVNeTKA1FGAITM9NMNAAAA}
    admitsNewNodes: true
    promoted: true
    reached: {names: [node-1, node-2], packed: H4sIAAAAAAAAA8vLT0nVNeTKA1FGAITM9NMNAAAA}
    spentPods: {names: [agent-x7k2p]}
  slots:
  - {node: node-3, nodeUID: 1a2b3c4d-5e6f-4a7b-8c9d-0e1f2a3b4c5d, revision: 7c6b5d8f9, since: "2026-03-06T11:45:00.500000Z"}
  stableTrial: Passed
  lastSlotTime: "2026-03-06T11:45:00.500000Z"
  excused: {packed: H4sIAAAAAAAAA8vLT0nVNeTKA1FGAITM9NMNAAAA}
  failedRevisions:
  - {revision: 9f8d5b6c7, reason: TooManyRestarts, message: on node-1 the pod restarted 4 times, nodes: [node-1],
    time: "2026-03-05T16:00:00.000001Z", aborted: true}
  abandonedRevisions: [6b7c9f8d5]
  removals:
    held: 6
    approved: 2
    cleared: {names: [node-9]}
    recent:
    - {time: "2026-03-06T11:50:00.000000Z", count: 3}
