# In every namespace, in both modes.
- {apiGroups: [apps], resources: [daemonsets], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
# A companion creates pods only as dry runs, which RBAC cannot tell from the real thing.
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
# OwnerReferencesPermissionEnforcement asks this of whoever creates a DaemonSet's pod. It allows no write of its own.
- {apiGroups: [apps], resources: [daemonsets/finalizers], verbs: [update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies], verbs: [get, list, watch]}
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies/status], verbs: [update]}
- {apiGroups: [rollcall.dev], resources: [deletionlogs], verbs: [get, list, create, update, delete]}
# To tell that a pod went with its namespace.
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
# For a policy's waitFor.
- {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get]}
# To tell whether a pod fits in the place of the old one, and how many can be replaced by costlier ones at once.
- {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
