{{- if .Values.metrics.serviceMonitor.enabled }}
{{- if not .Values.metrics.service.enabled }}
{{- fail "metrics.serviceMonitor needs the Service: set metrics.service.enabled=true" }}
{{- end }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.metricsFrom) }}
{{- fail "the NetworkPolicy would keep Prometheus out: name it in networkPolicy.metricsFrom" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "workerpool.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "workerpool.labelsWith" (list . .Values.metrics.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "workerpool.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.metrics.serviceMonitor.interval }}
      # Or `namespace` would be the operator's, and not the pool's.
      honorLabels: true
{{- end }}
