# Companion mode's webhooks. The controller fills in each caBundle, for the Service named here.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations run in the order of their names, and the others must see the final pod.
  name: 00-rollcall
  # Without this, AKS hides kube-system from the webhook.
  annotations: {admissions.enforcer/disabled: "true"}
webhooks:
- name: pods.rollcall.dev
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: kube-system, name: rollcall-webhook, path: /pods}
  failurePolicy: Ignore
  sideEffects: None
  reinvocationPolicy: Never
  timeoutSeconds: 3
  rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
  objectSelector:
    matchExpressions:
    - {key: controller-revision-hash, operator: Exists}
  matchConditions:
  - name: controlled-by-a-daemonset
    expression: >-
      has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
      owner.apiVersion == 'apps/v1' && owner.kind == 'DaemonSet' && has(owner.controller) && owner.controller)
  # rollcall's own pods are right as they are, and must not wait for a webhook that does not answer.
  - name: not-created-by-rollcall
    expression: request.?dryRun.orValue(false) || request.?options.?fieldManager.orValue('') != 'rollcall'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: 00-rollcall
  # Without this, AKS hides kube-system from the webhook.
  annotations: {admissions.enforcer/disabled: "true"}
webhooks:
- name: daemonsets.rollcall.dev
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: kube-system, name: rollcall-webhook, path: /daemonsets}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 10
  rules:
  - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [daemonsets], scope: Namespaced}
  matchConditions:
  - name: changes-the-pod-spec-or-the-strategy
    expression: >-
      object.spec.template.spec != oldObject.spec.template.spec ||
      object.spec.updateStrategy.type != oldObject.spec.updateStrategy.type
