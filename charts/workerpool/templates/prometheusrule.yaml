{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- $settings := . }}
{{- $group := first ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- $unknown := .disabled }}
{{- range $group.rules }}
{{- if not (has .alert $settings.disabled) }}
{{- $rules = append $rules (mergeOverwrite . (dict "labels" $settings.alertLabels)) }}
{{- end }}
{{- $unknown = without $unknown .alert }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "metrics.prometheusRule.disabled names %s, which is not in files/alerts.yaml" (first .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "workerpool.fullname" $ | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "workerpool.labelsWith" (list $ .labels) | nindent 4 }}
spec:
  groups: {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
