{{- if .Values.rbac.create }}
{{- $kind := empty .Values.watchNamespaces | ternary "ClusterRole" "Role" }}
{{- $name := include "workerpool.globalName" . }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "workerpool.labels" $ | nindent 4 }}
rules:
  - apiGroups: [workerpool.dev]
    resources: [workerpools]
    verbs: [list, watch]
  - apiGroups: [workerpool.dev]
    resources: [workerpools/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [patch]
  # Only the ReplicaSet of a paused Deployment says why its pods are refused, or that it knows of a lower count.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  # Only by name, as a pool refers to them: the operator cannot list Secrets.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "workerpool.labels" $ | nindent 4 }}
{{ include "workerpool.binding" (dict "root" $ "kind" $kind "name" $name) }}
{{- end }}
{{- $leaseRole := printf "%s-lease" (include "workerpool.fullname" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $leaseRole | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "workerpool.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit `create` to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "workerpool.fullname" . | quote }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $leaseRole | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "workerpool.labels" . | nindent 4 }}
{{ include "workerpool.binding" (dict "root" . "kind" "Role" "name" $leaseRole) }}
{{- end }}
