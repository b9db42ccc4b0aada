# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
status:
  slots:
  - {node: node-1, revision: 7c6b5d8f9, since: "2026-03-06T11:00:00.000000Z", step: Replace}
  - {node: node-2, revision: 7c6b5d8f9, since: "2026-03-06T11:00:00.000000Z", step: Replace, releasing: true}
