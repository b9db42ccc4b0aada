# Apply this only if the static pod has --node-action-namespaces. The rules are those of the chart's nodeActions.enabled, and a test
# keeps them so.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rollcall-static-node-actions}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rollcall-static-node-actions}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollcall-static-node-actions}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: rollcall}
