# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent, namespace: default}
status:
  history:
    rollouts:
    - number: 7
      revision: 84f445ccd5
      from: dc6498b88
      images: [agent:v2]
      droppedImages: 1
      firstInstall: true
      partial: true
      started: "2026-03-06T12:00:00Z"
      ended: "2026-03-06T12:09:00Z"
      completed: "2026-03-06T12:05:00Z"
      outcome: RolledBack
      reason: MetricOutOfRange
      message: on probation, gate drops is at 7, above 5
      gate: drops
      nodes: [node-1]
      rolledBackTo: dc6498b88
      returned: "2026-03-06T12:10:00Z"
      waves:
      - {name: canary, started: "2026-03-06T12:00:00Z", ended: "2026-03-06T12:03:00Z", passed: true, updated: 1}
      droppedWaves: 1
    actions:
    - id: K5XW3ZQ7
      time: "2026-03-06T12:03:00Z"
      action: promote
      rollout: 7
      revision: 84f445ccd5
      user: alice@example.com
      verified: true
      reason: the canary looks well
      detail: wave canary of revision 84f445ccd5 approved
    droppedActions: 1
    steering: {paused: true, approved: true, promoted: true, failed: true, aborted: true}
