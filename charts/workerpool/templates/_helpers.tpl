{{/* Short enough to leave room for a suffix such as "-metrics". */}}
{{- define "workerpool.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-workerpool" .Release.Name) (contains "workerpool" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* For roles outside the release's namespace, where releases of the same name would collide. */}}
{{- define "workerpool.globalName" -}}
{{ include "workerpool.fullname" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "workerpool.selectorLabels" -}}
app.kubernetes.io/name: workerpool
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "workerpool.labels" -}}
{{ include "workerpool.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* The chart's labels, and the user's beside them. Takes (list $ LABELS). */}}
{{- define "workerpool.labelsWith" -}}
{{ merge (include "workerpool.labels" (first .) | fromYaml) (last .) | toYaml }}
{{- end }}

{{- define "workerpool.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "workerpool.fullname" .) }}
{{- else -}}
{{ required "serviceAccount.create is false, so set serviceAccount.name to an existing account" .Values.serviceAccount.name }}
{{- end -}}
{{- end }}

{{- define "workerpool.image" -}}
{{- $repository := required "image.repository is not set. No image is published: build the project's Dockerfile, push it to your registry, and pass --set image.repository=REGISTRY/workerpool --set image.tag=TAG" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{/* Helm reads a tag such as 20270102 as a float, and would print it with an exponent. */ -}}
{{ $repository }}:{{ kindIs "string" $tag | ternary $tag (int64 $tag) }}
{{- end -}}
{{- end }}

{{/* The rest of a role's binding to the operator. Takes (dict "root" $ "kind" KIND "name" NAME). */}}
{{- define "workerpool.binding" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "workerpool.serviceAccountName" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
