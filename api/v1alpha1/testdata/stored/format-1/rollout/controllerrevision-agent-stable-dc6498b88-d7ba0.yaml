# As the controller stored it. Every later release must read it without loss: do not edit it.
apiVersion: apps/v1
data:
  spec:
    template:
      $patch: replace
      metadata:
        annotations:
          sandbox.rollcall.dev/start-delay: 100ms
        labels:
          app: agent
          release: '1'
      spec:
        containers:
        - image: agent:v1
          imagePullPolicy: IfNotPresent
          name: agent
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        nodeSelector:
          pool: main
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
kind: ControllerRevision
metadata:
  creationTimestamp: '2026-12-26T08:41:17Z'
  labels:
    rollcall.dev/revision: dc6498b88
  name: agent-stable-dc6498b88-d7ba0
  namespace: default
  ownerReferences:
  - apiVersion: rollcall.dev/v1alpha1
    controller: true
    kind: DaemonSetPolicy
    name: agent
    uid: d7ba00b0-7626-4bc3-b8f0-6f5e1827008d
  resourceVersion: '386'
  uid: bd510344-99f7-406a-acb5-076f6f2e595f
revision: 1
