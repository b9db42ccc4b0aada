# A network plugin. A bad release can cut a node off, so this policy goes slowly, and rolls back without waiting for a person.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: cni-agent # the DaemonSet's name
  namespace: kube-system
spec:
  rollout:
    # Each node has the new image before it loses its pod.
    prePull: All
    # While more nodes than this are unavailable for reasons of their own, no working pod is replaced.
    maxDown: 5%
    waves:
    # One node first: a release that breaks at once costs no more than that.
    - name: canary
      count: 1
      soak: 10m
    # Then a few, taken evenly from the zones, and a person looks before the rest. Go on with `rollcall promote`.
    - name: early
      count: 3
      spreadBy: topology.kubernetes.io/zone
      soak: 15m
      approval: Manual
    # Then one zone after another, so that the other zones can carry the load.
    - name: zones
      eachValueOf: topology.kubernetes.io/zone
      maxUnavailable: 10% # of the zone
      soak: 5m
    onFailure: Rollback
    gates:
      maxRestarts: 1
      progressDeadline: 5m
  removal:
    # A slip in a selector or a label must not take the network away. Past the limit, every removal waits for
    # `rollcall promote --removals`.
    grace: 1m
    limit: 1
