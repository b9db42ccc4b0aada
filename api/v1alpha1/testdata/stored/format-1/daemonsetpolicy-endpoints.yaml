# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
spec:
  rollout:
    maxDown: 10%
    nodePreparation: None
    onFailure: Halt
    gates:
      maxRestarts: 2
      progressDeadline: 10m
      prometheus:
      - {name: errors, query: 'max(errors{node=~"$nodes"})', max: "1", initialDelay: 90s, failureLimit: 2}
      webhooks:
      - {name: smoke, endpoint: smoke-tests}
status:
  toleratedFailures:
  - {gate: errors, count: 1, time: "2026-03-05T16:00:00.000001Z"}
  failedRevisions:
  - {revision: 9f8d5b6c7, reason: WebhookGateFailed, gate: smoke, time: "2026-03-05T15:00:00.000001Z"}
