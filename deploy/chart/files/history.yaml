# These keep one user from recording another's name in a rollout's history. They run inside the API server, so they hold while
# rollcall is down. Neither sees a policy's spec, and the first sees only a status whose actions have a name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollcall-history-users
  # Without this, AKS hides kube-system from the policy.
  annotations: {admissions.enforcer/disabled: "true"}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    # The API server drops the status from any other write, a creation included.
    resourceRules:
    - {operations: [UPDATE], apiGroups: [rollcall.dev], apiVersions: [v1alpha1], resources: [daemonsetpolicies/status], scope: Namespaced}
  matchConditions:
  - name: has-names
    expression: object.?status.?history.?actions.orValue([]).exists(a, has(a.user))
  validations:
  - reason: Forbidden
    expression: >-
      object.status.history.actions.all(a, !has(a.user) || a.user == request.userInfo.username ||
      a in oldObject.?status.?history.?actions.orValue([]))
    message: in status.history.actions, a user can record no name but their own, and change no other user's action
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rollcall-history-users
  annotations: {admissions.enforcer/disabled: "true"}
spec:
  policyName: rollcall-history-users
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollcall-history-archive
  annotations: {admissions.enforcer/disabled: "true"}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
      - {key: rollcall.dev/history, operator: Exists}
    resourceRules:
    - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [controllerrevisions], scope: Namespaced}
  matchConditions:
  - name: not-sent-by-the-controller
    expression: request.userInfo.username != "system:serviceaccount:kube-system:rollcall"
  variables:
  - name: key
    expression: object.metadata.?labels[?'rollcall.dev/history'].orValue('')
  validations:
  # A ControllerRevision's data cannot change, so only giving one the label could bring in a name.
  - reason: Forbidden
    expression: >-
      variables.key == '' ||
      (request.operation == 'UPDATE' && variables.key == oldObject.metadata.?labels[?'rollcall.dev/history'].orValue(''))
    message: only rollcall's controller gives a ControllerRevision the label rollcall.dev/history, as such a one says who steered a rollout
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rollcall-history-archive
  annotations: {admissions.enforcer/disabled: "true"}
spec:
  policyName: rollcall-history-archive
  validationActions: [Deny]
