# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: agent-kept-9-d4f0b
  labels: {rollcall.dev/kept: d4f0bc5a29de06b5}
  annotations: {rollcall.dev/daemonset: agent}
revision: 9
data:
  kept:
    stableRevision: 6b5d8f9c7
    config:
      sets:
        1a2b3c4d: {settings: settings-rollcall-0123456789abcdef}
        2b3c4d5e: {settings: settings-rollcall-123456789abcdef0}
        3c4d5e6f: {settings: settings-rollcall-23456789abcdef01}
      worked:
        6b5d8f9c7:
          set: 1a2b3c4d
          changed: [settings]
          rejected: 2b3c4d5e
          failedOn: [n1]
          since: "2027-01-04T10:00:00Z"
          substitute: {set: 3c4d5e6f, nodes: [n2], failedOn: [n3]}
        7c6b5d8f9:
          set: 3c4d5e6f
          lasted: true
          fallback: 1a2b3c4d
          unchanged: {since: "2027-01-04T10:00:00Z", versions: {settings: "42"}}
      paced: true
