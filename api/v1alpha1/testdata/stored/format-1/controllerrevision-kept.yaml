# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: agent-kept-7-d4f0b
  labels: {rollcall.dev/kept: d4f0bc5a29de06b5}
  annotations: {rollcall.dev/daemonset: agent}
revision: 7
data:
  kept:
    stableRevision: 6b5d8f9c7
    formerRevisions: [5d4c3b2f8]
    failedRevisions:
    - {revision: 7c6b5d8f9, reason: TooManyRestarts, time: "2026-03-06T11:00:00.000000Z"}
    removalsHeldUnder: 7c6b5d8f9
    besideStock: true
    missingSince: "2026-03-06T12:00:00Z"
