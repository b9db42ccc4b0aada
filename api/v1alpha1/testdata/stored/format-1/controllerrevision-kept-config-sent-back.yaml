# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: agent-kept-10-d4f0b
  labels: {rollcall.dev/kept: d4f0bc5a29de06b5}
  annotations: {rollcall.dev/daemonset: agent}
revision: 10
data:
  kept:
    stableRevision: 6b5d8f9c7
    config:
      sets:
        1a2b3c4d: {settings: settings-rollcall-0123456789abcdef}
        3c4d5e6f: {settings: settings-rollcall-23456789abcdef01}
      worked:
        6b5d8f9c7:
          set: 1a2b3c4d
          changed: [settings]
          lasted: true
          substitute: {set: 3c4d5e6f, nodes: [n2], sentBack: [n1, n2]}
      paced: true
