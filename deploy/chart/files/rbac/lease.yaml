# In the controller's namespace. RBAC cannot limit a creation to one name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rollcall], verbs: [get, update]}
# What has been notified, and what waits for a receiver.
- {apiGroups: [""], resources: [configmaps], resourceNames: [rollcall-notifications], verbs: [update]}
