# The DaemonSets that a cloud provider manages. Their owner undoes any edit, so one cluster policy covers them as they are.
apiVersion: rollcall.dev/v1alpha1
kind: ClusterDaemonSetPolicy
metadata:
  name: add-ons
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: kube-system}
  policy:
    rollout:
      # The provider waits for the rollout, so keep it short, and ask for no approval.
      maxUnavailable: 10%
      waves:
      - name: canary
        count: 1
        soak: 3m
      onFailure: Rollback
      # The gates go on long after the provider has called the update done.
      probation: 1h
