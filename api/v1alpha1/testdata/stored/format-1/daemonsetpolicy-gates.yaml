# Every later release must read this without loss. Do not edit it: for a new field, add another file.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
status:
  phase: Waiting
  reason: "Prometheus gate errors cannot be evaluated: the query returned no data"
  unknownGate: errors
  failedRevisions:
  - {revision: 9f8d5b6c7, reason: MetricOutOfRange, gate: drops, time: "2026-03-05T16:00:00.000001Z"}
