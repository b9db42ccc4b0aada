# A policy to keep beside a DaemonSet's manifest. `rollcall plan` then fails any change that would take the daemon off a node.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: agent # the DaemonSet's name
spec:
  rollout:
    waves:
    - name: canary
      count: 1
    onFailure: Rollback
  removal:
    # This holds in the cluster too, also when a node's labels change, until `rollcall promote --removals`.
    limit: 0
