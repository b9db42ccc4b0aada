# A CNI. A node without it cannot start pods, and a bad release can cut a node off, so this policy goes slowly,
# watches the network itself, and rolls back without waiting for a person.
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata:
  name: cni-agent # the DaemonSet's name
  namespace: kube-system
spec:
  rollout:
    # The agents need the new operator. Both pod templates must carry this label.
    waitFor:
    - kind: Deployment
      name: cni-operator
      sameLabel: app.kubernetes.io/version
    # While more nodes than this are unavailable for reasons of their own, no working agent is replaced.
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
      # Needs the controller's --prometheus-url or --endpoints; without one, remove this gate. Put in a metric that your
      # cluster has: with no data the rollout waits, which is how a wrong label shows, so do not default the result to 0.
      # $nodes matches the nodes whose new pod has been available for the query's range, here 2m.
      prometheus:
      - name: drops
        query: max(rate(node_network_transmit_drop_total{node=~"$nodes"}[2m]))
        max: "5"
        failureLimit: 1 # one burst is not the release's fault
  removal:
    # A slip in a selector or a label must not take the network away. Past the limit, every removal waits for
    # `rollcall promote --removals`.
    grace: 1m
    limit: 1
