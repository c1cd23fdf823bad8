{{- if .Values.monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "poolwright.labels" . }}
spec:
  selector:
    matchLabels: {{ include "poolwright.labels" . }}
  podMetricsEndpoints:
  - port: metrics
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "poolwright.labels" . }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
