# In every namespace, for companion mode's guard: to see that the stock controller has a ServiceAccount of its own.
- {apiGroups: [""], resources: [serviceaccounts], resourceNames: [daemon-set-controller], verbs: [get]}
