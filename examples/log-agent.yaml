# A log agent. A short gap costs little, because it reads on from where it stopped, so this policy is quick and needs
# no person. It spares the log store a rush of reconnecting agents.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: log-agent # the DaemonSet's name
  namespace: logging
spec:
  rollout:
    maxUnavailable: 20%
    minInterval: 2s
    # Once the canaries have passed, a node that joins gets the new revision at once, and is not updated a second time.
    newNodes: Target
    waves:
    # Long enough for a leak or a bad parser to show as restarts. The other nodes follow as a last wave.
    - name: canary
      count: 5%
      spreadBy: topology.kubernetes.io/zone
      soak: 10m
    onFailure: Rollback
    gates:
      maxRestarts: 0
  eligibility:
    # The kubelet evicts pods from a node that is short of memory or disk. Wait for it to recover before trying again.
    pressure: Hold
  removal:
    limit: 10%
