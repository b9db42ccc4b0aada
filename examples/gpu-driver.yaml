# A GPU driver. Reloading it kills every job on the node, so only drained nodes are updated. Here you drain them:
# `kubectl drain NODE --ignore-daemonsets`, wait for the new pod, then `kubectl uncordon NODE`. To have rollcall do that, set
# `nodePreparation: Drain` and `drain: {resource: nvidia.com/gpu}`, and add the namespace to the chart's nodeActions.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: gpu-driver # the DaemonSet's name
  namespace: gpu
spec:
  rollout:
    nodePreparation: WaitForDrain
    maxUnavailable: 2
    # Replacements start only from Monday to Thursday, 09:00 to 15:00, when someone is there to help.
    windows:
    - cron: "0 9 * * 1-4"
      duration: 6h
      timeZone: Europe/Berlin
    waves:
    # Whichever node is drained first. Run a test job on it, then `rollcall promote`.
    - name: canary
      count: 1
      approval: Manual
    # Then one kind of machine after another.
    - name: models
      eachValueOf: node.kubernetes.io/instance-type
    # A failed driver stays as it is for a person to look at; `rollcall abort` puts the old one back.
    onFailure: Halt
    gates:
      progressDeadline: 30m # the module is compiled on the node
  removal:
    # Feature discovery can drop a node's labels for a moment while it restarts. That must not unload the driver.
    grace: 5m
    limit: 10%
