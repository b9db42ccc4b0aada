---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterdaemonsetpolicies.rollcall.dev
spec:
  group: rollcall.dev
  names:
    kind: ClusterDaemonSetPolicy
    listKind: ClusterDaemonSetPolicyList
    plural: clusterdaemonsetpolicies
    shortNames:
    - cdsp
    singular: clusterdaemonsetpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.onDelete
      name: OnDelete
      type: string
    - jsonPath: .spec.policy.rollout.onFailure
      name: OnFailure
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterDaemonSetPolicy gives its rules to every DaemonSet that it selects and that has no DaemonSetPolicy of its own. The
          controller keeps each one's rollout in a DaemonSetPolicy named after the DaemonSet, with the suffix .inherited. The annotation
          rollcall.dev/policy: none on a DaemonSet keeps cluster policies off it.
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
            description: Spec says which DaemonSets get which rules.
            properties:
              namespaceSelector:
                description: NamespaceSelector selects namespaces by their labels.
                  It defaults to all.
                properties:
                  matchExpressions:
                    description: MatchExpressions are requirements that an object's
                      labels must all meet.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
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
                        rule: '!(self.operator in [''In'', ''NotIn'']) || (has(self.values)
                          && size(self.values) > 0)'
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
                    description: MatchLabels are labels that an object must all have.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              onDelete:
                default: Skip
                description: |-
                  OnDelete says whether DaemonSets with the update strategy OnDelete are selected too. Skip leaves them out, as their
                  owners have chosen to update them by hand.
                enum:
                - Skip
                - Include
                type: string
              policy:
                description: Policy is the rules, as in a DaemonSetPolicy's spec.
                  A DaemonSet's own policy takes their place, whole.
                properties:
                  eligibility:
                    description: Eligibility leaves out nodes that Kubernetes would
                      give a pod. In companion mode it needs the guard and the webhooks.
                    properties:
                      cordoned:
                        default: Ignore
                        description: Cordoned is the treatment of cordoned nodes.
                          Hold creates no pod and keeps a running one; Remove removes
                          it too.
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
                    description: Removal slows the removal of pods whose node is no
                      longer eligible.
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
                          rule: 'type(self) == int ? self >= 0 && self <= 1000000
                            : true'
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
                              which nothing will create again. Otherwise the drain
                              waits for them to end.
                            type: boolean
                          podSelector:
                            description: PodSelector limits the drain to pods with
                              these labels.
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
                                    rule: '!(self.operator in [''In'', ''NotIn''])
                                      || (has(self.values) && size(self.values) >
                                      0)'
                                  - fieldPath: .values
                                    message: must be empty with Exists or DoesNotExist
                                    rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                                      || !has(self.values) || size(self.values) ==
                                      0'
                                maxItems: 32
                                type: array
                                x-kubernetes-list-type: atomic
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: MatchLabels are labels that an object
                                  must all have.
                                type: object
                            type: object
                            x-kubernetes-map-type: atomic
                          resource:
                            description: Resource limits the drain to pods that request
                              it, such as nvidia.com/gpu. With podSelector, a pod
                              must meet both.
                            maxLength: 317
                            type: string
                            x-kubernetes-validations:
                            - message: must be a resource's full name, such as nvidia.com/gpu
                              rule: self.matches('^(cpu|memory|ephemeral-storage|hugepages-[0-9A-Za-z]+|[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                          timeout:
                            description: Timeout is how long a drain may take. The
                              node is then uncordoned and passed over, which fails
                              no release. It defaults to 30m.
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
                        description: Gates are the checks that decide whether the
                          new revision is healthy.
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
                              description: NodeConditionType is the type of a node's
                                condition that is true when something is wrong.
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
                                  - message: must be a duration such as 30s, 10m or
                                      1h30m
                                    rule: self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')
                                max:
                                  description: Max is the highest value that passes,
                                    written as a string.
                                  maxLength: 32
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a decimal number such as 5 or
                                      0.99
                                    rule: self.matches('^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$')
                                min:
                                  description: Min is the lowest value that passes,
                                    written as a string.
                                  maxLength: 32
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a decimal number such as 5 or
                                      0.99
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
                            description: Webhooks lists services that are told the
                              rollout's state, and say whether it may go on.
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
                          rule: 'type(self) == int ? self >= 0 && self <= 1000000
                            : true'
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
                          rule: 'type(self) == int ? self >= 1 && self <= 1000000
                            : true'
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
                        description: WaitFor lists workloads in this namespace that
                          must finish their own rollout before this one starts.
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
                              description: SameLabel also requires the workload's
                                pod template to have the same value of this label
                                as the DaemonSet's.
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
                              description: EachValueOf makes one wave for each value
                                of this node label, in sorted order.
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
                              description: Name identifies the wave in the status
                                and in approvals. It defaults to wave-1, wave-2 and
                                so on.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: must consist of letters, digits, '-', '_'
                                  and '.'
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
                                        description: key is the label key that the
                                          selector applies to.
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
                                      rule: '!(self.operator in [''In'', ''NotIn''])
                                        || (has(self.values) && size(self.values)
                                        > 0)'
                                    - fieldPath: .values
                                      message: must be empty with Exists or DoesNotExist
                                      rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                                        || !has(self.values) || size(self.values)
                                        == 0'
                                  maxItems: 32
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: MatchLabels are labels that an object
                                    must all have.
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
                              description: SpreadBy takes the counted nodes evenly
                                from the values of this node label.
                              maxLength: 317
                              type: string
                              x-kubernetes-validations:
                              - message: must be a label key such as topology.kubernetes.io/zone
                                rule: self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .count
                            message: cannot be combined with eachValueOf; to take
                              nodes from every value of a label, use spreadBy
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
                        description: Windows are the times at which replacements may
                          start. With none, any time will do.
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
                                rule: self.matches('^ *(@[a-z]+|[^ ]+( +[^ ]+){4})
                                  *$')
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
                      message: 'has no effect without nodePreparation: Drain; set
                        that, or take drain out'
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
                    - message: belongs to Kubernetes or to an autoscaler; have nodes
                        join with a taint of your own, such as example.com/cni-not-ready
                      rule: '!self.matches(''^((((node|node-role|node[.]cloudprovider)[.])?kubernetes[.]io|node[.]cluster[.]x-k8s[.]io|karpenter[.]sh)/.*|CriticalAddonsOnly|(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler)$'')'
                type: object
                x-kubernetes-validations:
                - fieldPath: .eligibility.cordoned
                  message: 'must be Ignore with rollout.nodePreparation: WaitForDrain,
                    which updates only cordoned nodes'
                  rule: '!has(self.rollout) || !has(self.eligibility) || self.rollout.nodePreparation
                    != ''WaitForDrain'' || self.eligibility.cordoned == ''Ignore'''
              priority:
                default: 0
                description: Priority decides between cluster policies that select
                  the same DaemonSet. The highest wins, and then the first by name.
                format: int32
                type: integer
              selector:
                description: Selector selects DaemonSets by their own labels. It defaults
                  to all.
                properties:
                  matchExpressions:
                    description: MatchExpressions are requirements that an object's
                      labels must all meet.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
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
                        rule: '!(self.operator in [''In'', ''NotIn'']) || (has(self.values)
                          && size(self.values) > 0)'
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
                    description: MatchLabels are labels that an object must all have.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
