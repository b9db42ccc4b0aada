# In every namespace, in both modes.
- {apiGroups: [apps], resources: [daemonsets], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
# It patches pods to adopt and relabel them in replace mode, and to mark them for the guard in companion mode.
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, patch, delete]}
# OwnerReferencesPermissionEnforcement asks this of whoever creates a DaemonSet's pod. It allows no write of its own.
- {apiGroups: [apps], resources: [daemonsets/finalizers], verbs: [update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
# It writes only the policies that DaemonSets inherit from a cluster policy.
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [rollcall.dev], resources: [clusterdaemonsetpolicies], verbs: [list, watch]}
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies/status], verbs: [update]}
- {apiGroups: [rollcall.dev], resources: [deletionlogs], verbs: [get, list, create, update, delete]}
# For a cluster policy's namespaceSelector, and to tell that a pod went with its namespace.
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
# For a policy's waitFor.
- {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get]}
# To tell whether a pod fits in the place of the old one, and how many can be replaced by costlier ones at once.
- {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
# For a policy's config. It watches only metadata, reads those that paced DaemonSets name, and deletes only its own copies.
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, delete]}
