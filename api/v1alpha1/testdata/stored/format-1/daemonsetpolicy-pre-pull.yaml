# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
spec:
  rollout:
    prePull: All
    maxDown: 10%
    nodePreparation: None
    onFailure: Halt
    gates:
      maxRestarts: 2
      progressDeadline: 10m
