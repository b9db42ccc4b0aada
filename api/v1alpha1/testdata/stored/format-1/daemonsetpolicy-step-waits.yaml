# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
status:
  slots:
  - node: node-1
    nodeUID: 6f1c1c0e-58a3-4a0e-9d53-0d1b6c1d2a11
    releasing: true
    revision: 5d4f8b7c9
    since: "2026-01-05T12:00:00.000000Z"
    step: Replace
    waitingFor:
      message: the API server to let rollcall uncordon the node
      reason: NodeWrite
