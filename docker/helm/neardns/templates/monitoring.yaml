{{- $name := dict "app.kubernetes.io/name" "neardns" }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: neardns
  namespace: {{ .Values.dns.namespace }}
  labels:
    {{- merge (dict) .Values.serviceMonitor.labels $name | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: neardns
  endpoints:
    # This endpoint's job is named after the Service, neardns. The alerts select that job.
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
    {{- if not .Values.cilium.enabled }}
    - port: node-metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: neardns-node}
    {{- end }}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- $groups := (.Files.Get "monitoring/alerts.yml" | fromYaml).groups }}
{{- if .Values.prometheusRule.corednsNames }}
{{- $groups = concat $groups (.Files.Get "monitoring/coredns.yml" | fromYaml).groups }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: neardns
  namespace: {{ .Values.dns.namespace }}
  labels:
    {{- merge (dict) .Values.prometheusRule.labels $name | toYaml | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}

{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: neardns-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Values.dns.namespace }}
  labels:
    {{- merge (dict) .Values.dashboard.labels $name | toYaml | nindent 4 }}
data:
  neardns.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
