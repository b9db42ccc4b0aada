# A policy to ship beside a DaemonSet that Helm, Flux or Argo CD applies. Helm and Flux wait for 5 minutes, and this fits in
# those if a pod starts within 30 s: the canary, its soak, and four rounds of a quarter of the nodes.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: agent # the DaemonSet's name
spec:
  rollout:
    maxUnavailable: 25%
    waves:
    - name: canary
      count: 1
      soak: 2m
    onFailure: Rollback
