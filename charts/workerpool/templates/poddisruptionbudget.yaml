{{- if gt (int .Values.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "workerpool.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "workerpool.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "workerpool.selectorLabels" . | nindent 6 }}
{{- end }}
