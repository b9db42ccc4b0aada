{{- /* Kubernetes aggregates view into edit, and edit into admin. No role here widens those beyond rollcall's own kinds. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-view
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies, clusterdaemonsetpolicies, deletionlogs], verbs: [get, list, watch]}
---
# Enough for pause, resume, promote, abort, rollback and retry, without the right to change a DaemonSet or its policy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-steer
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
- {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies], verbs: [get]}
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-edit
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
- {apiGroups: [rollcall.dev], resources: [daemonsetpolicies], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
---
# Part of no built-in role: a cluster policy reaches into every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-admin
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
rules:
- {apiGroups: [rollcall.dev], resources: [clusterdaemonsetpolicies], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
