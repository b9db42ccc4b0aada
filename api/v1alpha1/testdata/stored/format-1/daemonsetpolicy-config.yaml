# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
spec:
  rollout:
    config: Rollout
    maxDown: 10%
    nodePreparation: None
    onFailure: Halt
    gates:
      maxRestarts: 2
      progressDeadline: 10m
status:
  changedConfigMaps: [settings]
  stableRevision: 6b5d8f9c7+1a2b3c4d
  targetRevision: 6b5d8f9c7+5e6f7a8b
  progress:
    stranded: {names: [node-9]}
