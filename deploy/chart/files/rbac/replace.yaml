# In every namespace, in replace mode.
- {apiGroups: [apps], resources: [daemonsets/status], verbs: [update]}
# To adopt, release and renumber.
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [patch]}
