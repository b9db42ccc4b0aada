# The floor has no webhook to keep the stock controller from giving a node a second pod, so the API server does that.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-stock-pods
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: guarded-floor}
    resourceRules:
    - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  validations:
  - reason: Forbidden
    expression: request.userInfo.username != "system:serviceaccount:kube-system:daemon-set-controller"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-stock-pods
spec:
  policyName: no-stock-pods
  validationActions: [Deny]
