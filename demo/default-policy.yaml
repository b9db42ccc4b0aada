# What the chart makes with defaultPolicy.enabled=true.
apiVersion: rollcall.dev/v1alpha1
kind: ClusterDaemonSetPolicy
metadata:
  name: default
spec:
  priority: -1
  policy:
    rollout:
      onFailure: Rollback
