# Companion mode's guard. It refuses the stock DaemonSet controller's deletions of the live pods that rollcall has marked.
# It has no parameter: a restarting API server would not find one in time, and let deletions through.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollcall-guard
  # Without this, AKS hides kube-system from the policy.
  annotations: {admissions.enforcer/disabled: "true"}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
  matchConditions:
  # rollcall tries the guard with a dry run that says All twice.
  - name: sent-by-the-stock-controller-or-as-a-trial
    expression: >-
      request.userInfo.username in ["system:serviceaccount:kube-system:daemon-set-controller"] ||
      request.?options.?dryRun.orValue([]) == ['All', 'All']
  variables:
  # The mark's value is the DaemonSet's selector, or false once someone has lifted the guard.
  - name: mark
    expression: oldObject.metadata.?annotations[?'rollcall.dev/guarded'].orValue('false')
  - name: live
    expression: >-
      !has(oldObject.metadata.deletionTimestamp) && !(oldObject.?status.?phase.orValue('') in ['Failed', 'Succeeded'])
  validations:
  - reason: Forbidden
    expression: request.?options.?dryRun.orValue([]) != ['All', 'All'] && (variables.mark == 'false' || !variables.live)
    message: >-
      rollcall guards this pod, and replaces it in its own time. In an emergency, put the DaemonSet right and annotate
      its pods with rollcall.dev/guarded=false
    # Only what can be a selector goes into the command.
    messageExpression: >-
      !variables.mark.matches('^[-A-Za-z0-9_./=,!() ]+$') ? '' :
      "rollcall guards this pod, and replaces it in its own time: see rollcall status. In an emergency, or if rollcall is gone, " +
      "put the DaemonSet right, give it a maxUnavailable above the nodes that are down, and lift the guard with: kubectl annotate pods --overwrite -n " + request.namespace +
      " -l '" + variables.mark + "' rollcall.dev/guarded=false"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rollcall-guard
  annotations: {admissions.enforcer/disabled: "true"}
spec:
  policyName: rollcall-guard
  validationActions: [Deny]
