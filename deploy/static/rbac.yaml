# The rights of the static pod's user. They are those that the chart gives replace mode, and a test keeps them so.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rollcall-static}
rules:
- {apiGroups: [apps], resources: [daemonsets], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [apps], resources: [daemonsets/finalizers], verbs: [update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [rollcall.dev], resources: [clusterdaemonsetpolicies], verbs: [list, watch]}
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies/status], verbs: [update]}
- {apiGroups: [rollcall.dev], resources: [deletionlogs], verbs: [get, list, create, update, delete]}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get]}
- {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, delete]}
- {apiGroups: [apps], resources: [daemonsets/status], verbs: [update]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rollcall-static}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollcall-static}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: rollcall}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: rollcall-static, namespace: kube-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rollcall], verbs: [get, update]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [rollcall-notifications], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rollcall-static, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rollcall-static}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: rollcall}
---
# Without these two, the user would share the API server's level global-default with people, and could lose its Lease under load.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: rollcall-static-leader-election}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects: [{kind: User, user: {name: rollcall}}]
    resourceRules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: [kube-system]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: rollcall-static}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 900
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects: [{kind: User, user: {name: rollcall}}]
    resourceRules:
    - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
