# For a fix that cannot wait. It still tries one node first. Delete it afterwards, and the cluster policy applies again.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: agent # the DaemonSet's name
spec:
  rollout:
    maxUnavailable: 50%
    maxDown: 100% # go on however many nodes are unwell
    waves:
    - name: canary
      count: 1
      soak: 30s
    onFailure: Rollback
