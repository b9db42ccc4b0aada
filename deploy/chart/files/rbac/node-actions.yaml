# In every namespace, only with nodeActions.enabled: to cordon and uncordon, to remove a startupTaint, and to drain.
- {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
