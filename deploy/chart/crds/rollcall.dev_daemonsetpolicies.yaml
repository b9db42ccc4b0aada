---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: daemonsetpolicies.rollcall.dev
spec:
  group: rollcall.dev
  names:
    kind: DaemonSetPolicy
    listKind: DaemonSetPolicyList
    plural: daemonsetpolicies
    shortNames:
    - dsp
    singular: daemonsetpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.wave
      name: Wave
      type: string
    - jsonPath: .status.nodes.desired
      name: Desired
      type: integer
    - jsonPath: .status.nodes.updated
      name: Updated
      type: integer
    - jsonPath: .status.nodes.available
      name: Available
      type: integer
    - jsonPath: .status.stableRevision
      name: Stable
      priority: 1
      type: string
    - jsonPath: .status.targetRevision
      name: Target
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.reason
      name: Reason
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DaemonSetPolicy says how the DaemonSet of the same name and namespace is rolled out, which nodes it leaves out, and
          how fast it may lose pods. Every field is optional.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec holds the rules for the DaemonSet's rollouts, nodes
              and removals.
            properties:
              eligibility:
                description: Eligibility leaves out nodes that Kubernetes would give
                  a pod. In companion mode it needs the guard and the webhooks.
                properties:
                  cordoned:
                    default: Ignore
                    description: Cordoned is the treatment of cordoned nodes. Hold
                      creates no pod and keeps a running one; Remove removes it too.
                    enum:
                    - Ignore
                    - Hold
                    - Remove
                    type: string
                  noScheduleTaint:
                    default: Hold
                    description: |-
                      NoScheduleTaint is the treatment of nodes with a NoSchedule taint that the pod does not tolerate. Kubernetes' own
                      node.kubernetes.io/* taints only ever hold.
                    enum:
                    - Hold
                    - Remove
                    type: string
                  notReady:
                    default: Ignore
                    description: |-
                      NotReady is the treatment of nodes that are not Ready. A hostNetwork pod is never held back from a node that
                      lacks its network, since it may be what provides one.
                    enum:
                    - Ignore
                    - Hold
                    type: string
                  pressure:
                    default: Ignore
                    description: Pressure is the treatment of nodes under memory,
                      disk or PID pressure.
                    enum:
                    - Ignore
                    - Hold
                    type: string
                type: object
              removal:
                description: Removal slows the removal of pods whose node is no longer
                  eligible.
                properties:
                  grace:
                    description: |-
                      Grace is how long a node must stay ineligible before its pod is removed. It defaults to 30s with spec.rollout,
                      and otherwise to 0. In companion mode it needs the guard.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 1h30m
                      rule: self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')
                  limit:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      Limit caps the removals in 10 minutes: a count, or a percentage of the nodes that have a pod, rounded up. Past
                      it, all pending removals wait for `rollcall promote --removals`, and so does a template that could no longer put a
                      pod on that many nodes. In companion mode without the guard it refuses the edit of the DaemonSet instead. With
                      spec.rollout it defaults to 10%, but at least 2, and 100% turns it off. Without spec.rollout there is no default.
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count from 0 to 1000000, or a percentage
                        from 0% to 100%
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000 : true'
                type: object
              rollout:
                description: |-
                  Rollout, when present, makes rollcall pace changes to the pod template. It does so under either update strategy,
                  but in companion mode without the guard it needs OnDelete.
                properties:
                  config:
                    description: |-
                      Config says what is done about the ConfigMaps that the pods use. Restore keeps a copy of what the stable revision has
                      worked with, and gives it to new stable pods while the template is another. Rollout has every pod use copies, so that a
                      change to a ConfigMap goes through the waves. Ignore leaves ConfigMaps to Kubernetes. It defaults to Restore.
                    enum:
                    - Restore
                    - Rollout
                    - Ignore
                    type: string
                  drain:
                    description: 'Drain adjusts nodePreparation: Drain.'
                    properties:
                      force:
                        description: Force also evicts pods that have no controller,
                          which nothing will create again. Otherwise the drain waits
                          for them to end.
                        type: boolean
                      podSelector:
                        description: PodSelector limits the drain to pods with these
                          labels.
                        properties:
                          matchExpressions:
                            description: MatchExpressions are requirements that an
                              object's labels must all meet.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .operator
                                message: must be In, NotIn, Exists or DoesNotExist
                                rule: self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']
                              - fieldPath: .values
                                message: must not be empty with In or NotIn
                                rule: '!(self.operator in [''In'', ''NotIn'']) ||
                                  (has(self.values) && size(self.values) > 0)'
                              - fieldPath: .values
                                message: must be empty with Exists or DoesNotExist
                                rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                                  || !has(self.values) || size(self.values) == 0'
                            maxItems: 32
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: MatchLabels are labels that an object must
                              all have.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                      resource:
                        description: Resource limits the drain to pods that request
                          it, such as nvidia.com/gpu. With podSelector, a pod must
                          meet both.
                        maxLength: 317
                        type: string
                        x-kubernetes-validations:
                        - message: must be a resource's full name, such as nvidia.com/gpu
                          rule: self.matches('^(cpu|memory|ephemeral-storage|hugepages-[0-9A-Za-z]+|[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                      timeout:
                        description: Timeout is how long a drain may take. The node
                          is then uncordoned and passed over, which fails no release.
                          It defaults to 30m.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be longer than 0
                          rule: self.matches('[1-9]')
                        - message: must be a duration such as 30s, 10m or 1h30m
                          rule: self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')
                    type: object
                  exclusionGroup:
                    description: |-
                      ExclusionGroup keeps this DaemonSet from updating a node while another of the same group does, in any namespace that the
                      controller's --node-action-namespaces lists. A rollback does not wait. By default there is none.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: must consist of letters, digits, '-', '_' and '.'
                      rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                  firstInstall:
                    description: |-
                      FirstInstall is how a new DaemonSet reaches its nodes, and a new template those that it adds. Staged, the default,
                      takes them through the waves and gates in batches that double. AllAtOnce does not.
                    enum:
                    - Staged
                    - AllAtOnce
                    type: string
                  gates:
                    default: {}
                    description: Gates are the checks that decide whether the new
                      revision is healthy.
                    properties:
                      maxFailedNodes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          MaxFailedNodes is how many nodes may fail maxRestarts, progressDeadline or nodeConditions without failing the rollout: a count, or a
                          percentage of the nodes updated so far, rounded down. They count towards maxDown. It defaults to 2%.
                        pattern: ^(100|[1-9]?[0-9])%$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a count from 0 to 1000000, or a percentage
                            from 0% to 100%
                          rule: 'type(self) == int ? self >= 0 && self <= 1000000
                            : true'
                      maxRestarts:
                        default: 2
                        description: |-
                          MaxRestarts is how often a container of a new pod may restart. One more restart fails the node. The same bound holds
                          for new pods that fail or are evicted on one node. A reboot or a shutdown of the node does not count.
                        format: int32
                        minimum: 0
                        type: integer
                      nodeConditions:
                        description: |-
                          NodeConditions are conditions, such as node-problem-detector's KernelDeadlock, that fail a node if they turn true after
                          its update.
                        items:
                          description: NodeConditionType is the type of a node's condition
                            that is true when something is wrong.
                          maxLength: 316
                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: Ready is true on a healthy node; progressDeadline
                              already fails one that is not
                            rule: self != 'Ready'
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: set
                      progressDeadline:
                        default: 10m
                        description: |-
                          ProgressDeadline is how long one updated node may stay unavailable before it fails, whether it is the pod or the
                          node that is down.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be longer than 0
                          rule: self.matches('[1-9]')
                        - message: must be a duration such as 30s, 10m or 1h30m
                          rule: self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')
                      prometheus:
                        description: |-
                          Prometheus lists queries whose values must stay within bounds. They go to the server that the controller's
                          --endpoints or --prometheus-url names.
                        items:
                          description: |-
                            PrometheusGate fails the rollout when any value of a query is out of bounds. While the query has no value, the
                            rollout waits.
                          properties:
                            failureLimit:
                              description: |-
                                FailureLimit is how many results out of bounds a release may have, probation included. One more fails it. After each,
                                the rollout waits 30s and asks again. It defaults to 0.
                              format: int32
                              maximum: 1000
                              minimum: 0
                              type: integer
                            initialDelay:
                              description: |-
                                InitialDelay is how long a node's new pod must be available before the gate judges that node. Every wave soaks for at
                                least this long. It defaults to how far back the query reads: its longest range with any offset, or 5m for a selector
                                with no range. Under surge, the default adds the pod's termination grace period.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 30s, 10m or 1h30m
                                rule: self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')
                            max:
                              description: Max is the highest value that passes, written
                                as a string.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a decimal number such as 5 or 0.99
                                rule: self.matches('^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$')
                            min:
                              description: Min is the lowest value that passes, written
                                as a string.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a decimal number such as 5 or 0.99
                                rule: self.matches('^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$')
                            name:
                              description: Name identifies the gate in the status.
                              maxLength: 63
                              minLength: 1
                              type: string
                            query:
                              description: |-
                                Query is an instant query in PromQL. In it, $nodes stands for a regular expression of the nodes whose new pod has been
                                available for initialDelay, and $otherNodes for one of those whose stable pod has. A query with $otherNodes is skipped
                                once no node has an available stable pod.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          required:
                          - name
                          - query
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .max
                            message: give min, max or both
                            rule: has(self.min) || has(self.max)
                          - fieldPath: .min
                            message: must not be above max
                            rule: '!has(self.min) || !has(self.max) || double(self.min)
                              <= double(self.max)'
                        maxItems: 16
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      webhooks:
                        description: Webhooks lists services that are told the rollout's
                          state, and say whether it may go on.
                        items:
                          description: |-
                            WebhookGate posts the rollout's state to a service. A status of 2xx passes and 412 fails the rollout. With any other, or no
                            answer, the rollout waits.
                          properties:
                            endpoint:
                              description: Endpoint is the name of an entry under
                                gates in the controller's --endpoints file, which
                                alone holds addresses.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of an entry in the controller's
                                  --endpoints file, and not an address
                                rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_.]*$')
                            name:
                              description: Name identifies the gate in the status
                                and in the request.
                              maxLength: 63
                              minLength: 1
                              type: string
                          required:
                          - endpoint
                          - name
                          type: object
                        maxItems: 16
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      workloads:
                        description: |-
                          Workloads fails a release when other pods stop being Ready, or new ones do not start, on the nodes that it has reached
                          and not elsewhere. It needs no metrics. It also has canaries chosen among nodes that run workloads. It defaults to Enabled.
                        enum:
                        - Enabled
                        - Disabled
                        type: string
                    type: object
                  maxDown:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 10%
                    description: |-
                      MaxDown is how many nodes may be unavailable for reasons other than the rollout: a count, or a percentage,
                      rounded up. While more are, no Ready pod is replaced, but for one that must prove a fix.
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count from 0 to 1000000, or a percentage
                        from 0% to 100%
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000 : true'
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxUnavailable is how many nodes may be updating at once: a count, or a percentage of the nodes, rounded up. It
                      defaults to the DaemonSet's own maxUnavailable or maxSurge, or else 1. A DaemonSet with maxSurge still surges,
                      within this cap.
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count from 1 to 1000000, or a percentage
                        from 1% to 100%
                      rule: 'type(self) == int ? self >= 1 && self <= 1000000 : true'
                  minInterval:
                    description: MinInterval is the least time between the starts
                      of two replacements. It defaults to 0.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 1h30m
                      rule: self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')
                  newNodes:
                    description: |-
                      NewNodes is what a node gets that joins once the first wave has passed. Stable, the default, has it updated in its turn.
                      Target spares it that second start, unless the rollout is paused, an approval stands before the node's wave, or the target is in doubt.
                    enum:
                    - Stable
                    - Target
                    type: string
                  nodePreparation:
                    default: None
                    description: |-
                      NodePreparation is what a node must undergo before its pod is replaced. WaitForDrain updates only nodes that are
                      cordoned and run nothing but daemons and static pods, and leaves them cordoned. Drain cordons each node, evicts its pods,
                      and uncordons it afterwards; the controller's --node-action-namespaces must list this namespace.
                    enum:
                    - None
                    - WaitForDrain
                    - Drain
                    type: string
                  onFailure:
                    default: Halt
                    description: |-
                      OnFailure is what follows a failed gate. Halt stops the rollout where it is. Rollback returns the updated nodes
                      to the stable revision, without editing the DaemonSet.
                    enum:
                    - Halt
                    - Rollback
                    type: string
                  prePull:
                    description: |-
                      PrePull says which nodes pull a release's images while their pod still runs, so that an image which cannot be pulled
                      costs no pod. FirstWave, the default, has the nodes of the first wave do so. All has every node, which shortens the time
                      that each is without the daemon. Never has none.
                    enum:
                    - FirstWave
                    - All
                    - Never
                    type: string
                  probation:
                    description: |-
                      Probation is how long the gates go on after the last wave, while the phase is already Stable. A gate that fails in
                      that time on two nodes, or on all, is answered as onFailure says. It defaults to 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 1h30m
                      rule: self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')
                  waitFor:
                    description: WaitFor lists workloads in this namespace that must
                      finish their own rollout before this one starts.
                    items:
                      description: Dependency is a workload in the policy's namespace
                        whose rollout comes first.
                      properties:
                        kind:
                          description: Kind is the workload's kind.
                          enum:
                          - Deployment
                          - StatefulSet
                          - DaemonSet
                          type: string
                        name:
                          description: Name is the workload's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        sameLabel:
                          description: SameLabel also requires the workload's pod
                            template to have the same value of this label as the DaemonSet's.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key such as topology.kubernetes.io/zone
                            rule: self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  waves:
                    description: |-
                      Waves are groups of nodes that are updated one group after another. The nodes that no wave takes form a last one,
                      named rest. With none, a wave named canary takes one node first.
                    items:
                      description: Wave is a group of nodes that is updated, soaked
                        and judged together.
                      properties:
                        approval:
                          description: |-
                            Approval says when the rollout waits for `rollcall promote`: Auto never does, Manual does after this wave, and
                            EachNode does after every node but the rollout's last. It defaults to Auto.
                          enum:
                          - Auto
                          - Manual
                          - EachNode
                          type: string
                        count:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            Count limits the wave to so many of the matching nodes: a count, or a percentage of them, rounded up. By default
                            the wave takes them all.
                          pattern: ^(100|[1-9][0-9]?)%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a count from 1 to 1000000, or a percentage
                              from 1% to 100%
                            rule: 'type(self) == int ? self >= 1 && self <= 1000000
                              : true'
                        eachValueOf:
                          description: EachValueOf makes one wave for each value of
                            this node label, in sorted order.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key such as topology.kubernetes.io/zone
                            rule: self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        maxUnavailable:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            MaxUnavailable replaces the rollout's cap during this wave, and may be higher or lower. A percentage is of this
                            wave's nodes.
                          pattern: ^(100|[1-9][0-9]?)%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a count from 1 to 1000000, or a percentage
                              from 1% to 100%
                            rule: 'type(self) == int ? self >= 1 && self <= 1000000
                              : true'
                        name:
                          description: Name identifies the wave in the status and
                            in approvals. It defaults to wave-1, wave-2 and so on.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must consist of letters, digits, '-', '_' and
                              '.'
                            rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')
                        selector:
                          description: |-
                            Selector limits the wave to nodes with these labels. Without one, the wave may take any node that is not in an
                            earlier wave.
                          properties:
                            matchExpressions:
                              description: MatchExpressions are requirements that
                                an object's labels must all meet.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .operator
                                  message: must be In, NotIn, Exists or DoesNotExist
                                  rule: self.operator in ['In', 'NotIn', 'Exists',
                                    'DoesNotExist']
                                - fieldPath: .values
                                  message: must not be empty with In or NotIn
                                  rule: '!(self.operator in [''In'', ''NotIn'']) ||
                                    (has(self.values) && size(self.values) > 0)'
                                - fieldPath: .values
                                  message: must be empty with Exists or DoesNotExist
                                  rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                                    || !has(self.values) || size(self.values) == 0'
                              maxItems: 32
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: MatchLabels are labels that an object must
                                all have.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        soak:
                          description: |-
                            Soak is how long the wave's nodes must run the new revision before the wave passes. It starts when they are all
                            available, and starts again if pods restart, or more than a tenth of them stop being available. It defaults to 2m in
                            the first wave, and to 0 in the others.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 10m or 1h30m
                            rule: self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')
                        spreadBy:
                          description: SpreadBy takes the counted nodes evenly from
                            the values of this node label.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key such as topology.kubernetes.io/zone
                            rule: self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .count
                        message: cannot be combined with eachValueOf; to take nodes
                          from every value of a label, use spreadBy
                        rule: '!has(self.count) || !has(self.eachValueOf)'
                      - fieldPath: .spreadBy
                        message: needs count; for one wave a value, use eachValueOf
                        rule: '!has(self.spreadBy) || has(self.count)'
                    maxItems: 30
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: each wave needs a name of its own
                      rule: self.all(a, !has(a.name) || self.exists_one(b, has(b.name)
                        && b.name == a.name))
                  windows:
                    description: Windows are the times at which replacements may start.
                      With none, any time will do.
                    items:
                      description: Window is a recurring span in which replacements
                        may start.
                      properties:
                        cron:
                          description: 'Cron gives the window''s openings: minute,
                            hour, day of month, month and day of week.'
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: must have five fields, such as '0 2 * * 1-4'
                            rule: self.matches('^ *(@[a-z]+|[^ ]+( +[^ ]+){4}) *$')
                        duration:
                          description: Duration is how long the window stays open.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be longer than 0
                            rule: self.matches('[1-9]')
                          - message: must be a duration such as 30s, 10m or 1h30m
                            rule: self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')
                        timeZone:
                          description: TimeZone is an IANA name such as Europe/Berlin.
                            It defaults to UTC.
                          maxLength: 64
                          type: string
                      required:
                      - cron
                      - duration
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - fieldPath: .drain
                  message: 'has no effect without nodePreparation: Drain; set that,
                    or take drain out'
                  rule: '!has(self.drain) || self.nodePreparation == ''Drain'''
              startupTaint:
                description: |-
                  StartupTaint is the key of a taint with which nodes join. It is removed once from a node, when every DaemonSet that names it
                  and should run there is available, and is never put back. The pod must tolerate it, and the controller's
                  --node-action-namespaces must list this namespace.
                maxLength: 317
                type: string
                x-kubernetes-validations:
                - message: must be a taint's key such as example.com/cni-not-ready,
                    with no value or effect
                  rule: self.matches('^(([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                - message: belongs to Kubernetes or to an autoscaler; have nodes join
                    with a taint of your own, such as example.com/cni-not-ready
                  rule: '!self.matches(''^((((node|node-role|node[.]cloudprovider)[.])?kubernetes[.]io|node[.]cluster[.]x-k8s[.]io|karpenter[.]sh)/.*|CriticalAddonsOnly|(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler)$'')'
            type: object
            x-kubernetes-validations:
            - fieldPath: .eligibility.cordoned
              message: 'must be Ignore with rollout.nodePreparation: WaitForDrain,
                which updates only cordoned nodes'
              rule: '!has(self.rollout) || !has(self.eligibility) || self.rollout.nodePreparation
                != ''WaitForDrain'' || self.eligibility.cordoned == ''Ignore'''
          status:
            default:
              observedGeneration: 0
            description: Status is the state of the rollout, and its memory. Steer
              it with rollcall's commands; do not edit it.
            properties:
              abandonedRevisions:
                description: AbandonedRevisions are hashes of earlier targets that
                  never became stable and that some pod still runs.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              changedConfigMaps:
                description: ChangedConfigMaps names the ConfigMaps that no longer
                  hold what the stable revision has worked with.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: |-
                  Conditions are Ready, Reconciling and Stalled, as kstatus reads them. Limited is added when the controller
                  cannot, or may not, do all that the policy asks. In companion mode, Guarded says whether the guard protects the DaemonSet.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              coverageBefore:
                description: |-
                  CoverageBefore is how many nodes ran the stable revision when the latest rollout began. A rollback that leaves about as
                  many with a pod is not held by the default removal.limit.
                format: int32
                type: integer
              daemonSetUID:
                description: |-
                  DaemonSetUID identifies the DaemonSet that the fields below are about. A new DaemonSet of the same name keeps
                  only the stable, former and failed revisions.
                type: string
              displaced:
                description: |-
                  Displaced lists the nodes that gave up a stable pod for the target, though a taint lets stable schedule no other there.
                  If they go back, their pod tolerates that taint.
                properties:
                  names:
                    description: Names holds the set, sorted, while it has at most
                      50 names.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  packed:
                    description: 'Packed is the set when it is large: the names, one
                      a line, compressed with gzip.'
                    format: byte
                    type: string
                type: object
              excused:
                description: |-
                  Excused lists the nodes that were unwell before the rollout reached them. Their pod fails no gate until the target
                  has been available there.
                properties:
                  names:
                    description: Names holds the set, sorted, while it has at most
                      50 names.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  packed:
                    description: 'Packed is the set when it is large: the names, one
                      a line, compressed with gzip.'
                    format: byte
                    type: string
                type: object
              failedRevisions:
                description: FailedRevisions are the latest revisions that failed.
                  They are not tried again until `rollcall retry`.
                items:
                  description: Failure records why a revision was given up.
                  properties:
                    aborted:
                      description: Aborted is set by `rollcall abort`, which rolls
                        back whatever onFailure says.
                      type: boolean
                    firstInstall:
                      description: FirstInstall is set if it failed as the DaemonSet's
                        first install.
                      type: boolean
                    gate:
                      description: Gate is the name of the Prometheus or webhook gate
                        that failed, when the reason is MetricOutOfRange or WebhookGateFailed.
                      type: string
                    message:
                      description: Message says what was seen.
                      type: string
                    nodes:
                      description: Nodes are the first few nodes on which it was seen.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    reason:
                      description: Reason is the gate that failed, or Aborted.
                      type: string
                    revision:
                      description: Revision is the hash of the revision that failed.
                      type: string
                    time:
                      description: Time is when it failed.
                      format: date-time
                      type: string
                    workloads:
                      description: Workloads are the first few that suffered, when
                        the reason is WorkloadsHarmed.
                      items:
                        description: |-
                          HarmedWorkload counts the pods of one workload. It does not name the workload, which may be in another namespace:
                          `rollcall explain` does, for those who may list its pods.
                        properties:
                          elsewhere:
                            description: Elsewhere counts the workload's pods on nodes
                              that do not have the target.
                            format: int32
                            type: integer
                          id:
                            description: ID is a hash of the UID of the pods' controller
                              or, if they have none, of one of the pods.
                            type: string
                          nodeCount:
                            description: NodeCount is how many nodes those pods are
                              on.
                            format: int32
                            type: integer
                          nodes:
                            description: Nodes are the first few of them.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          notStarted:
                            description: NotStarted counts the new pods on updated
                              nodes that do not start.
                            format: int32
                            type: integer
                          sufferingElsewhere:
                            description: SufferingElsewhere counts those among them
                              that have begun to suffer in the same time.
                            format: int32
                            type: integer
                          unready:
                            description: Unready counts the pods on updated nodes
                              that stopped being Ready after the update.
                            format: int32
                            type: integer
                        required:
                        - id
                        - nodeCount
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - reason
                  - revision
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              formerRevisions:
                description: |-
                  FormerRevisions are the hashes of earlier stable revisions that are still stored, the latest first. A template that
                  equals the first is a rollback.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              guarded:
                description: |-
                  Guarded is set while, in companion mode, the guard keeps the stock controller from deleting the pods, so that rollcall
                  replaces and removes them.
                type: boolean
              harm:
                description: Harm is what the gate workloads suspects, and how long
                  the wave has waited for that.
                properties:
                  dismissedUntil:
                    description: DismissedUntil is set once a wait has ended with
                      no recurrence. Harm that began before it keeps no wave waiting.
                    format: date-time
                    type: string
                  retried:
                    description: Retried is when the attempt began, if nodes had the
                      target already. Harm from before then must recur to fail it.
                    format: date-time
                    type: string
                  secondNode:
                    description: SecondNode is the one node that gets the target meanwhile,
                      to show whether the harm recurs.
                    type: string
                  suspects:
                    description: Suspects are the first few workloads whose pods may
                      be suffering from the target.
                    items:
                      description: |-
                        HarmedWorkload counts the pods of one workload. It does not name the workload, which may be in another namespace:
                        `rollcall explain` does, for those who may list its pods.
                      properties:
                        elsewhere:
                          description: Elsewhere counts the workload's pods on nodes
                            that do not have the target.
                          format: int32
                          type: integer
                        id:
                          description: ID is a hash of the UID of the pods' controller
                            or, if they have none, of one of the pods.
                          type: string
                        nodeCount:
                          description: NodeCount is how many nodes those pods are
                            on.
                          format: int32
                          type: integer
                        nodes:
                          description: Nodes are the first few of them.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        notStarted:
                          description: NotStarted counts the new pods on updated nodes
                            that do not start.
                          format: int32
                          type: integer
                        sufferingElsewhere:
                          description: SufferingElsewhere counts those among them
                            that have begun to suffer in the same time.
                          format: int32
                          type: integer
                        unready:
                          description: Unready counts the pods on updated nodes that
                            stopped being Ready after the update.
                          format: int32
                          type: integer
                      required:
                      - id
                      - nodeCount
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  waitedSeconds:
                    description: WaitedSeconds is how long the wave had waited before
                      that. It waits for 3 minutes in all.
                    format: int32
                    type: integer
                  waitingSince:
                    description: WaitingSince is set while the wave waits because
                      harm is suspected.
                    format: date-time
                    type: string
                  waived:
                    description: Waived is set by `rollcall promote --full`, and lasts
                      through probation.
                    type: boolean
                  wave:
                    description: Wave is the wave that waitingSince, waitedSeconds
                      and secondNode are about.
                    type: string
                type: object
              history:
                description: History is the newest part of what `rollcall history`
                  shows. No decision depends on it.
                properties:
                  actions:
                    description: Actions are those that are yet to be moved, oldest
                      first.
                    items:
                      description: Action records who steered a rollout, and why.
                      properties:
                        action:
                          description: Action is promote, pause, resume, abort, retry,
                            rollback or edit.
                          maxLength: 32
                          type: string
                        detail:
                          description: Detail says what the action did.
                          maxLength: 256
                          type: string
                        id:
                          description: ID tells the action from all others.
                          maxLength: 64
                          type: string
                        reason:
                          description: Reason is what the user gave as --reason.
                          maxLength: 512
                          type: string
                        revision:
                          description: Revision is the hash of the DaemonSet's template
                            then.
                          maxLength: 128
                          type: string
                        rollout:
                          description: Rollout is the number of the rollout that was
                            the latest then; absent if none was recorded.
                          format: int64
                          type: integer
                        time:
                          description: Time is when it was taken, by the clock of
                            whoever recorded it.
                          format: date-time
                          type: string
                        user:
                          description: User is who took it, as the API server knows
                            them; absent if that is not known.
                          maxLength: 512
                          type: string
                        verified:
                          description: Verified is set if the API server would have
                            refused another user's name. The controller checks that
                            before it moves the action.
                          type: boolean
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  droppedActions:
                    description: DroppedActions counts the actions that were dropped
                      for lack of room before they could be moved.
                    format: int32
                    type: integer
                  rollouts:
                    description: Rollouts are the latest rollout, and earlier ones
                      that are yet to be moved, oldest first.
                    items:
                      description: RolloutRecord is one attempt to roll out a revision.
                        A retry is another.
                      properties:
                        completed:
                          description: Completed is when the revision became stable.
                            It stays after a rollback.
                          format: date-time
                          type: string
                        droppedImages:
                          description: DroppedImages counts those that were left out
                            for lack of room.
                          format: int32
                          type: integer
                        droppedWaves:
                          description: DroppedWaves counts those after the first that
                            were left out for lack of room.
                          format: int32
                          type: integer
                        ended:
                          description: Ended is when it got its outcome.
                          format: date-time
                          type: string
                        firstInstall:
                          description: FirstInstall is set if the DaemonSet had no
                            stable revision.
                          type: boolean
                        from:
                          description: From is the hash of the revision that was stable
                            when it began.
                          type: string
                        gate:
                          description: Gate is the name of the Prometheus or webhook
                            gate that failed it.
                          type: string
                        images:
                          description: Images are those of the revision's containers,
                            and then of its init containers.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        message:
                          description: Message says what was seen.
                          type: string
                        nodes:
                          description: Nodes are the first few nodes on which it failed.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        number:
                          description: Number counts the rollouts of DaemonSets of
                            this name, from 1.
                          format: int64
                          type: integer
                        outcome:
                          description: Outcome is InProgress, Completed, Halted, RolledBack
                            or Superseded.
                          type: string
                        partial:
                          description: Partial is set if the rollout began before
                            the history did. Started is then when it was first recorded.
                          type: boolean
                        reason:
                          description: Reason is the gate that failed it, or what
                            else ended it early.
                          type: string
                        returned:
                          description: Returned is when its nodes were back on that
                            revision.
                          format: date-time
                          type: string
                        revision:
                          description: Revision is the hash of the revision that was
                            rolled out.
                          type: string
                        rolledBackTo:
                          description: RolledBackTo is the hash of the revision that
                            it was given up for.
                          type: string
                        started:
                          description: Started is when it began.
                          format: date-time
                          type: string
                        waves:
                          description: Waves are the waves that it entered, in order.
                          items:
                            description: WaveRecord is one wave of a recorded rollout.
                            properties:
                              ended:
                                description: Ended is when the rollout left it, or
                                  ended.
                                format: date-time
                                type: string
                              name:
                                description: Name is the wave's name. With eachValueOf,
                                  a slash and the label's value follow.
                                type: string
                              passed:
                                description: Passed is set if the rollout went on
                                  from it.
                                type: boolean
                              started:
                                description: Started is when the rollout entered it.
                                format: date-time
                                type: string
                              updated:
                                description: Updated is how many nodes in all ran
                                  the revision when it ended.
                                format: int32
                                type: integer
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  steering:
                    description: |-
                      Steering is how the rollout stood when the history was last written. It shows what was changed since by other means than
                      rollcall's commands.
                    properties:
                      aborted:
                        description: Aborted is set while it counts as aborted.
                        type: boolean
                      approved:
                        description: Approved is set while the wave in progress has
                          an approval.
                        type: boolean
                      failed:
                        description: Failed is set while the target counts as failed.
                        type: boolean
                      paused:
                        description: Paused is set during a pause.
                        type: boolean
                      promoted:
                        description: Promoted is set once the remaining soaks and
                          approvals are waived.
                        type: boolean
                    type: object
                type: object
              lastSlotTime:
                description: LastSlotTime is when a slot was last given, for minInterval.
                format: date-time
                type: string
              lockedNodes:
                description: LockedNodes are the first 50 nodes that wait for another
                  DaemonSet of the exclusionGroup.
                items:
                  description: LockedNode is a node that a rollout would update now,
                    if another DaemonSet of its exclusionGroup were not ahead of it.
                  properties:
                    heldBy:
                      description: HeldBy is that DaemonSet, as NAMESPACE/NAME.
                      type: string
                    node:
                      description: Node is the node's name.
                      type: string
                  required:
                  - heldBy
                  - node
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              mode:
                description: 'Mode is the mode of the controller that wrote this status:
                  Replace or Companion.'
                type: string
              nodeActions:
                description: |-
                  NodeActions is set when the controller may drain, lock and untaint nodes for the DaemonSets of this namespace. It is for
                  readers: the controller goes by its --node-action-namespaces alone.
                type: boolean
              nodeRecords:
                description: NodeRecords are what the gates have counted on updated
                  nodes that have had trouble; at most 100.
                items:
                  description: NodeRecord is what the gates have counted on one updated
                    node.
                  properties:
                    evicted:
                      description: Evicted is set once a pod has been evicted for
                        the node's pressure, which does not count the first time.
                      type: boolean
                    failedPods:
                      description: FailedPods counts the target's pods that have failed
                        on the node.
                      format: int32
                      type: integer
                    ignoredRestarts:
                      description: |-
                        IgnoredRestarts counts the restarts that do not count against maxRestarts, as they came of a reboot or while the node
                        was excused.
                      format: int32
                      type: integer
                    lastFailedPod:
                      description: LastFailedPod is the UID of the last pod that failed,
                        so that it is counted once.
                      type: string
                    lastReboot:
                      description: LastReboot is when the latest of them was seen.
                      format: date-time
                      type: string
                    node:
                      description: Node is the node's name.
                      type: string
                    nodeDown:
                      description: NodeDown is set while the node itself is down.
                      type: boolean
                    nodeUID:
                      description: NodeUID tells the node from a later one of the
                        same name.
                      type: string
                    pod:
                      description: Pod is the UID of the pod that ignoredRestarts
                        is about.
                      type: string
                    reboots:
                      description: Reboots counts the node's reboots that have followed
                        closely on each other.
                      format: int32
                      type: integer
                    shutDown:
                      description: ShutDown is set while the node is down after an
                        orderly shutdown.
                      type: boolean
                    unavailableSince:
                      description: UnavailableSince is when progressDeadline began
                        to count.
                      format: date-time
                      type: string
                  required:
                  - node
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nodes:
                description: Nodes counts the nodes by state.
                properties:
                  available:
                    description: Available is how many nodes have a pod that has been
                      Ready for minReadySeconds.
                    format: int32
                    type: integer
                  desired:
                    description: Desired is how many nodes should run a pod of the
                      DaemonSet's template.
                    format: int32
                    type: integer
                  failing:
                    description: Failing is how many nodes have a pod that crashes,
                      lacks its image, fails its probe or was evicted.
                    format: int32
                    type: integer
                  ineligible:
                    description: Ineligible is how many nodes are ineligible and have
                      no pod.
                    format: int32
                    type: integer
                  misscheduled:
                    description: Misscheduled is how many nodes are ineligible and
                      have a pod.
                    format: int32
                    type: integer
                  missing:
                    description: Missing is how many nodes are eligible and have no
                      pod.
                    format: int32
                    type: integer
                  nodeDown:
                    description: NodeDown is how many nodes are not Ready.
                    format: int32
                    type: integer
                  starting:
                    description: Starting is how many nodes have a pod that is on
                      its way to being available.
                    format: int32
                    type: integer
                  terminating:
                    description: Terminating is how many nodes have only a pod that
                      is shutting down.
                    format: int32
                    type: integer
                  unschedulable:
                    description: Unschedulable is how many nodes have a pod that does
                      not fit.
                    format: int32
                    type: integer
                  updated:
                    description: Updated is how many of the desired nodes run that
                      template.
                    format: int32
                    type: integer
                type: object
              observedDaemonSetGeneration:
                description: ObservedDaemonSetGeneration is the DaemonSet's generation
                  that this status describes.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the policy's generation that this
                  status describes; 0 until a controller has seen it.
                format: int64
                type: integer
              paused:
                description: Paused is set by `rollcall pause`.
                type: boolean
              phase:
                description: 'Phase sums up the rollout in one word: Stable, Progressing,
                  Waiting, Paused, Halted or RolledBack.'
                type: string
              probationStart:
                description: ProbationStart is when the stable revision passed its
                  last wave, for as long as its probation lasts.
                format: date-time
                type: string
              progress:
                description: Progress is how far the rollout of the target has come.
                properties:
                  admitsNewNodes:
                    description: 'AdmitsNewNodes is set once the first wave has passed:
                      nodes that only the target admits then begin to get their pod.'
                    type: boolean
                  extraNodes:
                    description: ExtraNodes counts the nodes that `rollcall promote`
                      has allowed an unproven target beyond the first wave or the
                      budget.
                    format: int32
                    type: integer
                  lostNodes:
                    description: LostNodes are the first few nodes that went down
                      with the target and did not come back.
                    items:
                      description: LostNode is a node that went down with the target
                        and did not come back.
                      properties:
                        node:
                          description: Node is the node's name.
                          type: string
                        nodeUID:
                          description: NodeUID tells the node from a later one of
                            the same name.
                          type: string
                        shutDown:
                          description: ShutDown is set if it went down in an orderly
                            shutdown.
                          type: boolean
                      required:
                      - node
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  members:
                    description: Members are the nodes chosen for the waves that have
                      a count.
                    items:
                      description: WaveMembers are the nodes of one counted wave.
                      properties:
                        nodes:
                          description: Nodes are the wave's members.
                          properties:
                            names:
                              description: Names holds the set, sorted, while it has
                                at most 50 names.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            packed:
                              description: 'Packed is the set when it is large: the
                                names, one a line, compressed with gzip.'
                              format: byte
                              type: string
                          type: object
                        wave:
                          description: Wave is the wave's key, or its name.
                          type: string
                      required:
                      - wave
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  passed:
                    description: Passed has the keys of the waves that have passed
                      or were skipped. A wave that is inserted among them is still
                      run.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  promoted:
                    description: Promoted is set by `rollcall promote --full`.
                    type: boolean
                  proven:
                    description: Proven is set once the target has been available
                      on some node for the first wave's soak, with no restart.
                    type: boolean
                  reached:
                    description: |-
                      Reached lists the nodes that have got the target through a slot. Only the pod webhook needs it, and so it is kept
                      only in companion mode.
                    properties:
                      names:
                        description: Names holds the set, sorted, while it has at
                          most 50 names.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      packed:
                        description: 'Packed is the set when it is large: the names,
                          one a line, compressed with gzip.'
                        format: byte
                        type: string
                    type: object
                  removalsApproved:
                    description: 'RemovalsApproved is set by `rollcall promote --removals`:
                      the target may leave the nodes that it does not admit.'
                    type: boolean
                  spentPods:
                    description: SpentPods are pods of the target that had failed
                      before this attempt. They are replaced, not judged.
                    properties:
                      names:
                        description: Names holds the set, sorted, while it has at
                          most 50 names.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      packed:
                        description: 'Packed is the set when it is large: the names,
                          one a line, compressed with gzip.'
                        format: byte
                        type: string
                    type: object
                  stableWasFailing:
                    description: |-
                      StableWasFailing is set if most pods of the stable revision were failing when this attempt began. The target then has no
                      probation, which would go back to those.
                    type: boolean
                  stranded:
                    description: Stranded lists the nodes that get the target ahead
                      of their wave, because the stable revision could not start there.
                    properties:
                      names:
                        description: Names holds the set, sorted, while it has at
                          most 50 names.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      packed:
                        description: 'Packed is the set when it is large: the names,
                          one a line, compressed with gzip.'
                        format: byte
                        type: string
                    type: object
                  targetForNewSince:
                    description: 'TargetForNewSince is set while newNodes: Target
                      is in force. A node that has joined since then gets the target
                      as its first pod.'
                    format: date-time
                    type: string
                  wave:
                    description: Wave is the wave in progress. It is absent until
                      waitFor is met.
                    properties:
                      approved:
                        description: Approved is set by `rollcall promote`. The next
                          wave, or under EachNode the next node, uses it up.
                        type: boolean
                      begun:
                        description: Begun is set once a node of this wave has been
                          given a slot.
                        type: boolean
                      first:
                        description: First is set if no wave had passed when this
                          one began. Its soak then defaults to 2m.
                        type: boolean
                      interruptions:
                        description: Interruptions counts how often the soak has had
                          to start again.
                        format: int32
                        type: integer
                      key:
                        description: 'Key identifies the wave when the policy''s waves
                          are edited: its name or, if it has none, a hash of its fields.'
                        type: string
                      name:
                        description: Name is the wave's name.
                        type: string
                      pool:
                        description: Pool is how many nodes matched a counted wave
                          when its members were first chosen.
                        format: int32
                        type: integer
                      soakStart:
                        description: SoakStart is when the wave's nodes had all become
                          available.
                        format: date-time
                        type: string
                      soaked:
                        description: Soaked is set once the soak is over.
                        type: boolean
                      value:
                        description: Value is the label value, in a wave with eachValueOf.
                        type: string
                    required:
                    - name
                    type: object
                  withdrawn:
                    description: |-
                      Withdrawn lists the nodes that went back to stable to make room for another: unwell ones, and those that were shut down or
                      are being scaled down. While they stay so, they do not get the target again until it is proven.
                    properties:
                      names:
                        description: Names holds the set, sorted, while it has at
                          most 50 names.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      packed:
                        description: 'Packed is the set when it is large: the names,
                          one a line, compressed with gzip.'
                        format: byte
                        type: string
                    type: object
                type: object
              reason:
                description: |-
                  Reason is a sentence for people that says why the rollout is in its phase, and names the nodes concerned.
                  Programs should read the reason of a condition.
                type: string
              removals:
                description: Removals is the account of spec.removal.limit.
                properties:
                  approved:
                    description: Approved is how many removals `rollcall promote --removals`
                      has allowed that are yet to be made.
                    format: int32
                    type: integer
                  cleared:
                    description: Cleared lists the nodes whose pod may be removed
                      now.
                    properties:
                      names:
                        description: Names holds the set, sorted, while it has at
                          most 50 names.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      packed:
                        description: 'Packed is the set when it is large: the names,
                          one a line, compressed with gzip.'
                        format: byte
                        type: string
                    type: object
                  forTemplate:
                    description: ForTemplate is set when those held are the nodes
                      that the target drops. Their approval then lasts for its rollout.
                    type: boolean
                  held:
                    description: Held is how many removals wait for `rollcall promote
                      --removals`.
                    format: int32
                    type: integer
                  inGrace:
                    description: InGrace lists the nodes that keep their pod for removal.grace;
                      at most 100.
                    items:
                      description: IneligibleNode records since when a node has been
                        ineligible.
                      properties:
                        node:
                          description: Node is the node's name.
                          type: string
                        since:
                          description: Since is when its grace began.
                          format: date-time
                          type: string
                      required:
                      - node
                      - since
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  recent:
                    description: Recent lists the removals that count against the
                      limit.
                    items:
                      description: RemovalBatch counts removals made close together.
                      properties:
                        count:
                          description: Count is how many there were.
                          format: int32
                          type: integer
                        time:
                          description: Time is when the last of them was cleared.
                          format: date-time
                          type: string
                      required:
                      - count
                      - time
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              reversion:
                description: Reversion is set when a revision that had become stable
                  was left for an earlier one, until the next rollout.
                properties:
                  from:
                    description: From is the hash of the revision that was left.
                    type: string
                  time:
                    description: Time is when it was left.
                    format: date-time
                    type: string
                required:
                - from
                - time
                type: object
              slots:
                description: Slots are the nodes whose pod is being replaced. Each
                  counts against maxUnavailable.
                items:
                  description: Slot is one node's permission to have its pod replaced.
                  properties:
                    drainStart:
                      description: DrainStart is when the slot came to the step Drain,
                        if it began with another.
                      format: date-time
                      type: string
                    node:
                      description: Node is the node's name.
                      type: string
                    nodeUID:
                      description: NodeUID tells the node from a later one of the
                        same name.
                      type: string
                    releasing:
                      description: Releasing is set when the slot has ended, for as
                        long as undoing its steps takes.
                      type: boolean
                    revision:
                      description: Revision is the hash of the revision that the node
                        is to get.
                      type: string
                    since:
                      description: Since is when the slot was given for that revision.
                      format: date-time
                      type: string
                    step:
                      description: |-
                        Step is the step of the node's update that may act now. Absent, it is Replace. A step that only watches, as Verify
                        does, is not stored.
                      type: string
                    waitingFor:
                      description: WaitingFor is what a step before Replace waits
                        for, or what keeps a step from being undone.
                      properties:
                        message:
                          description: Message says it for people, in words that follow
                            "waiting for".
                          type: string
                        reason:
                          description: Reason says it in a word, for programs.
                          type: string
                      type: object
                  required:
                  - node
                  - revision
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              stableNeverAvailable:
                description: |-
                  StableNeverAvailable is set while no pod of the stable revision has been seen available. It is then just what most nodes ran
                  when the template changed.
                type: boolean
              stableRevision:
                description: StableRevision is the hash of the last revision that
                  passed every wave.
                type: string
              stableTrial:
                description: 'StableTrial is how the stable revision last fared on
                  a node in this attempt or its rollback: Passed or Failed.'
                type: string
              staging:
                description: Staging is the account of spec.rollout.firstInstall.
                properties:
                  admitted:
                    description: Admitted lists the nodes of the batches so far.
                    properties:
                      names:
                        description: Names holds the set, sorted, while it has at
                          most 50 names.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      packed:
                        description: 'Packed is the set when it is large: the names,
                          one a line, compressed with gzip.'
                        format: byte
                        type: string
                    type: object
                  batchDone:
                    description: BatchDone is when the pods of the latest batch had
                      started.
                    format: date-time
                    type: string
                  exempt:
                    description: |-
                      Exempt lists the nodes that got the pod at once, as they may have needed it to become Ready. The failure of a first
                      install does not take it from them.
                    properties:
                      names:
                        description: Names holds the set, sorted, while it has at
                          most 50 names.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      packed:
                        description: 'Packed is the set when it is large: the names,
                          one a line, compressed with gzip.'
                        format: byte
                        type: string
                    type: object
                  first:
                    description: First is set for a new DaemonSet, which has no stable
                      revision.
                    type: boolean
                type: object
              targetRevision:
                description: TargetRevision is the hash of the DaemonSet's template.
                type: string
              toleratedFailures:
                description: ToleratedFailures counts the target's results out of
                  bounds, for each Prometheus gate that has a failureLimit.
                items:
                  description: ToleratedFailures is how much of one gate's failureLimit
                    a release has used.
                  properties:
                    count:
                      description: Count is how many of its results were out of bounds.
                      format: int32
                      type: integer
                    gate:
                      description: Gate is the gate's name.
                      type: string
                    time:
                      description: Time is when the last of them came.
                      format: date-time
                      type: string
                  required:
                  - count
                  - gate
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              undrained:
                description: Undrained lists the nodes that are passed over because
                  their drain did not finish; at most 500.
                items:
                  description: UndrainedNode is a node that was passed over because
                    its drain did not finish.
                  properties:
                    node:
                      description: Node is the node's name.
                      type: string
                    nodeUID:
                      description: NodeUID tells the node from a later one of the
                        same name.
                      type: string
                    retryAfter:
                      description: RetryAfter is when dry runs of its evictions begin.
                        It is drained again once those pass.
                      format: date-time
                      type: string
                    waitingFor:
                      description: WaitingFor is what stands in the way.
                      properties:
                        message:
                          description: Message says it for people, in words that follow
                            "waiting for".
                          type: string
                        reason:
                          description: Reason says it in a word, for programs.
                          type: string
                      type: object
                  required:
                  - node
                  - retryAfter
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unknownGate:
                description: UnknownGate is the name of the Prometheus or webhook
                  gate that cannot be evaluated, while the reason is GateUnknown.
                type: string
              wave:
                description: Wave is the name of the wave in progress. With eachValueOf,
                  a slash and the label's value follow.
                type: string
              webhook:
                description: Webhook is set when, in companion mode, the pod webhook
                  gives nodes the stable revision.
                type: boolean
            type: object
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.rollout.waitFor
          message: a DaemonSet cannot wait for itself
          rule: '!has(self.spec) || !has(self.spec.rollout) || !has(self.spec.rollout.waitFor)
            || !self.spec.rollout.waitFor.exists(w, w.kind == ''DaemonSet'' && w.name
            == self.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
