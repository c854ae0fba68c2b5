{{- if and .Values.rbac.create .Values.rbac.aggregate (not .Values.watchNamespaces) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "workerpool.globalName" . }}:view
  labels:
    {{- include "workerpool.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [workerpool.dev]
    resources: [workerpools, workerpools/status, workerpools/scale]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "workerpool.globalName" . }}:edit
  labels:
    {{- include "workerpool.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [workerpool.dev]
    resources: [workerpools]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [workerpool.dev]
    resources: [workerpools/scale]
    verbs: [update, patch]
{{- end }}
