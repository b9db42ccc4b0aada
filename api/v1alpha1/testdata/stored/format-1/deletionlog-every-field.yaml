# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DeletionLog
metadata: {name: page-000001}
format: 1
began: "2026-02-01T08:00:00Z"
written: "2026-03-06T11:58:10Z"
deletions:
- time: "2026-03-06T11:58:00Z"
  daemonSet: agent
  pod: agent-x7k2p
  podUID: 0b9d6c3e-5a51-4d0c-9d0e-3f1b7a2c4e60
  podCreated: "2026-03-01T09:00:00Z"
  node: node-1
  revision: 5d8f9c7b6
  cause: Placement
  detail: "the node changed: nodeSelector wants pool=blue, but the node has no such label"
  inferred: true
  newRevision: 7c6b5d8f9
  label: pool
  taint: repair=disk:NoExecute
  changed: Node
gaps:
- {from: "2026-03-05T02:00:00Z", to: "2026-03-05T02:00:40Z", recovery: Full}
dropped:
- {reason: Flapping, count: 312, newest: "2026-03-04T17:30:00Z", daemonSet: agent, node: node-2}
checkpoint:
  time: "2026-03-06T11:58:08Z"
  podVersion: "48211"
  stopped: true
  unwritten: {monitoring: "2026-03-06T11:50:00Z"}
