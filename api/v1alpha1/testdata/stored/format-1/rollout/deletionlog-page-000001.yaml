# As the controller stored it. Every later release must read it without loss: do not edit it.
apiVersion: rollcall.dev/v1alpha1
began: '2026-12-26T08:41:16Z'
deletions:
- cause: Placement
  changed: Node
  daemonSet: proxy
  detail: 'the node changed: nodeSelector wants pool=main, but the node has no such label'
  inferred: false
  label: pool
  node: node-6
  pod: proxy-nl7gr
  podCreated: '2026-12-26T08:41:16Z'
  podUID: ea2ad24f-8459-4b06-b018-af51b392e2fb
  revision: cfd4c5965
  time: '2026-12-26T08:41:18Z'
- cause: Rollout
  daemonSet: agent
  detail: revision 77f7c767cb replaces dc6498b88
  inferred: false
  newRevision: 77f7c767cb
  node: node-1
  pod: agent-psr28
  podCreated: '2026-12-26T08:41:16Z'
  podUID: 4cf89175-41d3-4cd9-b149-24b72865ab53
  revision: dc6498b88
  time: '2026-12-26T08:41:19Z'
- cause: Placement
  changed: Node
  daemonSet: agent
  detail: 'the node changed: nodeSelector wants pool=main, but the node has no such label'
  inferred: false
  label: pool
  node: node-6
  pod: agent-47zhz
  podCreated: '2026-12-26T08:41:16Z'
  podUID: b389c5dd-d5f0-4e4c-ab04-8d473e1bc63a
  revision: dc6498b88
  time: '2026-12-26T08:41:19Z'
- cause: Rollback
  daemonSet: agent
  detail: revision dc6498b88 replaces 77f7c767cb
  inferred: false
  newRevision: dc6498b88
  node: node-1
  pod: agent-q6pr8
  podCreated: '2026-12-26T08:41:19Z'
  podUID: d02f6595-4038-4195-9f74-b7a57d663b6a
  revision: 77f7c767cb
  time: '2026-12-26T08:41:21Z'
- cause: Rollout
  daemonSet: agent
  detail: revision 84f445ccd5 replaces dc6498b88
  inferred: false
  newRevision: 84f445ccd5
  node: node-1
  pod: agent-lhhz5
  podCreated: '2026-12-26T08:41:22Z'
  podUID: 017fc552-4103-4c56-9d5f-5a078cd5b76b
  revision: dc6498b88
  time: '2026-12-26T08:41:23Z'
- cause: Rollout
  daemonSet: agent
  detail: revision 84f445ccd5 replaces dc6498b88
  inferred: false
  newRevision: 84f445ccd5
  node: node-7
  pod: agent-955fj
  podCreated: '2026-12-26T08:41:16Z'
  podUID: 7cae67cf-3284-452c-9548-d0714f40375f
  revision: dc6498b88
  time: '2026-12-26T08:41:29Z'
format: 1
kind: DeletionLog
metadata:
  creationTimestamp: '2026-12-26T08:41:17Z'
  generation: 3
  name: page-000001
  namespace: default
  resourceVersion: '550'
  uid: de204908-1815-4613-8f9c-7e58bd1674c6
written: '2026-12-26T08:41:31Z'
