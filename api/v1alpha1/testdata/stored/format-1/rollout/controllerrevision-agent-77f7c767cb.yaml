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
        - image: agent:crash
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
  annotations:
    deprecated.daemonset.template.generation: '2'
  creationTimestamp: '2026-12-26T08:41:19Z'
  labels:
    app: agent
    controller-revision-hash: 77f7c767cb
    release: '1'
  name: agent-77f7c767cb
  namespace: default
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: agent
    uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  resourceVersion: '399'
  uid: 5bf1ba22-732e-4c38-bee8-8d0ef95b78e9
revision: 2
