---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deletionlogs.rollcall.dev
spec:
  group: rollcall.dev
  names:
    kind: DeletionLog
    listKind: DeletionLogList
    plural: deletionlogs
    singular: deletionlog
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .format
      name: Format
      type: integer
    - jsonPath: .written
      name: Written
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DeletionLog is one page of the record of why a namespace's daemon pods were deleted. It has no owner, so it outlives
          pods, nodes and DaemonSets. Read it with `rollcall deletions`.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          began:
            description: Began is when a controller first kept the record. Nothing
              is known of earlier deletions.
            format: date-time
            type: string
          checkpoint:
            description: Checkpoint is set only in the one DeletionLog named "checkpoint",
              in the namespace of the controller's Lease.
            properties:
              podVersion:
                description: PodVersion is a resource version of pods up to which
                  every deletion is stored.
                type: string
              stopped:
                description: Stopped is set when the controller shut down at Time.
                type: boolean
              time:
                description: Time is when the controller was last known to be watching.
                format: date-time
                type: string
              unwritten:
                additionalProperties:
                  format: date-time
                  type: string
                description: 'Unwritten are the exceptions to PodVersion: by namespace,
                  the time of the oldest record that could not be written.'
                type: object
            required:
            - podVersion
            - time
            type: object
          deletions:
            description: Deletions are the page's records.
            items:
              description: Deletion records why one pod was deleted.
              properties:
                cause:
                  description: Cause is one word, such as Rollout, Evicted or Unknown.
                    Later releases may add more.
                  type: string
                changed:
                  description: Changed is Node or Template, for Placement and Taint;
                    absent if that could not be told.
                  type: string
                daemonSet:
                  description: DaemonSet is the name of the pod's owner.
                  type: string
                detail:
                  description: Detail gives the facts behind the cause, for people.
                  type: string
                inferred:
                  description: Inferred is set when the cause was deduced, and clear
                    when rollcall made the deletion and knew why.
                  type: boolean
                label:
                  description: Label is the key of the node label that no longer fitted,
                    for Placement.
                  type: string
                newRevision:
                  description: NewRevision is the hash of the revision that was to
                    take the pod's place, for Rollout and Rollback.
                  type: string
                node:
                  description: Node is the node that the pod was bound or pinned to.
                  type: string
                pod:
                  description: Pod is the pod's name.
                  type: string
                podCreated:
                  description: PodCreated is when the pod was created.
                  format: date-time
                  type: string
                podUID:
                  description: 'PodUID identifies the record: a pod has only one.'
                  type: string
                revision:
                  description: Revision is the hash of the pod's revision.
                  type: string
                taint:
                  description: Taint is the taint that was not tolerated, as key=value:effect,
                    for Taint.
                  type: string
                time:
                  description: Time is when the deletion was requested. If nobody
                    saw that, it is when the pod was known to be gone.
                  format: date-time
                  type: string
              required:
              - cause
              - daemonSet
              - pod
              - time
              type: object
            type: array
            x-kubernetes-list-type: atomic
          dropped:
            description: Dropped accounts for the records that are no longer kept.
            items:
              description: Dropped counts records that were dropped for one reason.
              properties:
                count:
                  description: Count is how many records were dropped.
                  format: int64
                  type: integer
                daemonSet:
                  description: DaemonSet is the one whose records were dropped for
                    Flapping; absent when several are counted together.
                  type: string
                newest:
                  description: Newest is the time of the newest of them.
                  format: date-time
                  type: string
                node:
                  description: Node is the node whose records were dropped for Flapping;
                    absent when several are counted together.
                  type: string
                reason:
                  description: Reason is Age, Count, Flapping or Unwritten.
                  type: string
              required:
              - count
              - newest
              - reason
              type: object
            type: array
            x-kubernetes-list-type: atomic
          format:
            description: Format is the version of the stored format. A reader skips
              a page whose format it does not know.
            format: int32
            minimum: 1
            type: integer
          gaps:
            description: Gaps are times when no controller is known to have been watching.
            items:
              description: Gap is a time when no controller is known to have been
                watching.
              properties:
                from:
                  description: From is when a controller was last known to be watching.
                  format: date-time
                  type: string
                recovery:
                  description: 'Recovery is how much of that time the API server''s
                    history still held: Full, Partial or None.'
                  type: string
                to:
                  description: To is when one was watching again.
                  format: date-time
                  type: string
              required:
              - from
              - recovery
              - to
              type: object
            type: array
            x-kubernetes-list-type: atomic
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
          written:
            description: Written is when a controller last added to this page.
            format: date-time
            type: string
        required:
        - format
        type: object
    served: true
    storage: true
    subresources: {}
