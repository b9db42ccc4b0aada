# As the controller stored it. Every later release must read it without loss: do not edit it.
apiVersion: apps/v1
data:
  spec:
    template:
      $patch: replace
      metadata:
        annotations:
          sandbox.rollcall.dev/start-delay: 4s
        labels:
          app: agent
          release: '1'
      spec:
        containers:
        - image: agent:v2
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
    deprecated.daemonset.template.generation: '3'
  creationTimestamp: '2026-12-26T08:41:23Z'
  labels:
    app: agent
    controller-revision-hash: 84f445ccd5
    release: '1'
  name: agent-84f445ccd5
  namespace: default
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: agent
    uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  resourceVersion: '478'
  uid: 79df607d-2ba5-4526-ae14-1b5579735d19
revision: 3
