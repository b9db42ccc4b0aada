# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: agent-history-412-d4f0b
  namespace: default
  creationTimestamp: "2026-03-06T12:30:00Z"
  labels: {rollcall.dev/history: "d4f0bc5a29de06b5"}
  annotations: {rollcall.dev/daemonset: agent}
revision: 412
data:
  history:
    droppedThrough: 140
    droppedActions: 3
    countedDrops: 1
    enforced: true
    missingSince: "2026-03-06T12:30:00Z"
    rollouts:
    - number: 141
      revision: 6b5d8f9c7
      from: 5d4c3b2f8
      images: ["example.com/agent:v2", "example.com/installer:v2"]
      started: "2026-03-02T09:00:00Z"
      completed: "2026-03-02T09:20:00Z"
      ended: "2026-03-02T09:20:00Z"
      outcome: Completed
      droppedWaves: 2
      waves:
      - {name: canary, started: "2026-03-02T09:00:00Z", ended: "2026-03-02T09:05:00Z", passed: true, updated: 1}
      - {name: rest, started: "2026-03-02T09:15:00Z", ended: "2026-03-02T09:20:00Z", passed: true, updated: 120}
    - number: 142
      revision: 7c6f9b8d4
      from: 6b5d8f9c7
      images: ["example.com/agent:v3"]
      droppedImages: 2
      started: "2026-03-06T02:00:00Z"
      ended: "2026-03-06T02:01:10Z"
      outcome: RolledBack
      reason: TooManyRestarts
      message: on node-7, its pod restarted more than 2 times
      nodes: [node-7]
      rolledBackTo: 6b5d8f9c7
      returned: "2026-03-06T02:01:30Z"
      waves:
      - {name: canary, started: "2026-03-06T02:00:00Z", ended: "2026-03-06T02:01:10Z", updated: 1}
    - number: 143
      revision: 6b5d8f9c7+f00d
      from: 6b5d8f9c7+beef
      images: ["example.com/agent:v2"]
      started: "2026-03-06T12:00:00Z"
      ended: "2026-03-06T12:30:00Z"
      outcome: Superseded
      reason: NoDaemonSet
      message: the DaemonSet was deleted
    actions:
    - {id: A, time: "2026-03-02T09:05:00Z", action: promote, rollout: 141, user: alice@example.com, verified: true, reason: CHG-1042}
    - {id: B, time: "2026-03-06T12:10:00Z", action: pause, rollout: 143, user: bob, reason: "two\nlines \e[2J"}
    - {id: C, time: "2026-03-06T12:20:00Z", action: edit, rollout: 143, detail: the policy's spec was changed}
