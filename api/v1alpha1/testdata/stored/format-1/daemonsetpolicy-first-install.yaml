# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
spec:
  rollout:
    firstInstall: Staged
    maxDown: 10%
    nodePreparation: None
    onFailure: Halt
    gates: {maxRestarts: 2, progressDeadline: 10m}
status:
  targetRevision: 7c6b5d8f9
  staging:
    first: true
    admitted: {names: [node-1, node-2, node-3]}
    exempt: {names: [node-9]}
    batchDone: "2026-03-06T11:00:00.000000Z"
  failedRevisions:
  - {revision: 7c6b5d8f9, reason: NodeWentDown, time: "2026-03-06T11:10:00.000000Z", firstInstall: true}
