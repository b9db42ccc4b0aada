apiVersion: rollcall.dev/v1alpha1
kind: ClusterDaemonSetPolicy
metadata:
  name: agents
spec:
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [scratch]}
  selector:
    matchLabels: {tier: agent}
  onDelete: Include
  priority: 10
  policy:
    rollout:
      gates: {maxRestarts: 2, progressDeadline: 10m}
      maxDown: 10%
      nodePreparation: None
      onFailure: Rollback
