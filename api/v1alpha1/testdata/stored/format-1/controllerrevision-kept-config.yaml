# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: agent-kept-8-d4f0b
  labels: {rollcall.dev/kept: d4f0bc5a29de06b5}
  annotations: {rollcall.dev/daemonset: agent}
revision: 8
data:
  kept:
    stableRevision: 6b5d8f9c7
    config:
      sets:
        1a2b3c4d: {settings: settings-rollcall-0123456789abcdef}
      worked:
        6b5d8f9c7: {set: 1a2b3c4d, changed: [settings], gone: [settings]}
      pinned: {7c6b5d8f9: 1a2b3c4d}
      paced: true
