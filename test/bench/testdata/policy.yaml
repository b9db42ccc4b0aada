# The budget is the DaemonSet's own, so that it changes as for the other contenders.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: agent
spec:
  rollout:
    waves:
    - {name: canary, count: 3, spreadBy: topology.kubernetes.io/zone, soak: 0s}
    onFailure: Rollback
  removal:
    limit: 10%
