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
  annotations:
    deprecated.daemonset.template.generation: '1'
  creationTimestamp: '2026-12-26T08:41:16Z'
  labels:
    app: agent
    controller-revision-hash: dc6498b88
    release: '1'
  name: agent-dc6498b88
  namespace: default
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: agent
    uid: 41eb21b6-ad2e-4505-8d7f-2046ea755500
  resourceVersion: '286'
  uid: eefdb420-f776-449e-929f-d4b42215ca71
revision: 1
