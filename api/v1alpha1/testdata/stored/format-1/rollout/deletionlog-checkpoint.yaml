# As the controller stored it. Every later release must read it without loss: do not edit it.
apiVersion: rollcall.dev/v1alpha1
began: '2026-12-26T08:41:16Z'
checkpoint:
  podVersion: '546'
  stopped: true
  time: '2026-12-26T08:41:31Z'
format: 1
kind: DeletionLog
metadata:
  creationTimestamp: '2026-12-26T08:41:17Z'
  generation: 2
  name: checkpoint
  namespace: kube-system
  resourceVersion: '551'
  uid: 0981119c-c022-4a6b-84a4-ecea5855341c
