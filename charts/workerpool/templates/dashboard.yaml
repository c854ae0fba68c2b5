{{- if .Values.metrics.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "workerpool.fullname" . }}-grafana
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "workerpool.labelsWith" (list . .Values.metrics.dashboard.labels) | nindent 4 }}
  annotations: {{- toYaml .Values.metrics.dashboard.annotations | nindent 4 }}
data:
  workerpool.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
