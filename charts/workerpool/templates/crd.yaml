{{- /* A template, because Helm never upgrades what is in crds/. Deleting the CRD would delete every pool. */}}
{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/workerpools.yaml" | required "files/workerpools.yaml is missing: run `make generate`" | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $metadata := dict "annotations" $keep "labels" (include "workerpool.labels" . | fromYaml) }}
{{ merge $crd (dict "metadata" $metadata) | toYaml }}
{{- end }}
