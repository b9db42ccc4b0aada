# A GPU driver. Reloading it kills every job that uses the GPU, so those are evicted first. The chart's nodeActions must list
# the namespace.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: gpu-driver # the DaemonSet's name
  namespace: gpu
spec:
  rollout:
    nodePreparation: Drain
    drain:
      resource: nvidia.com/gpu # other pods stay
      timeout: 2h # then the node is uncordoned, and tried again later
    # The image is large, and a drained node should not wait for it.
    prePull: All
    maxUnavailable: 2
    waves:
    # Run a test job on this node, then `rollcall promote`.
    - name: canary
      count: 1
      approval: Manual
    # A failed driver stays as it is for a person to look at; `rollcall abort` puts the old one back.
    onFailure: Halt
    gates:
      progressDeadline: 30m # the module is compiled on the node
  removal:
    # Feature discovery can drop a node's labels for a moment while it restarts. That must not unload the driver.
    grace: 5m
    limit: 10%
