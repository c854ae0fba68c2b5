{{- /* Like the CRD, it is one for the whole cluster. */}}
{{- if .Values.crds.install }}
{{ .Files.Get "files/admission-policy.yaml" }}
{{- end }}
