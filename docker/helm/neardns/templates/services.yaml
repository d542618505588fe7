# A second ClusterIP for the cluster's DNS pods. The daemon forwards to it, because the ClusterIP of
# kube-dns is intercepted and would lead back to the daemon.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "neardns.upstreamService" . }}
  namespace: {{ .Values.dns.namespace }}
  {{- if .Values.kustomize }}
  # NodeLocal DNSCache uses the same Service.
  labels:
    k8s-app: kube-dns
  {{- else }}
  labels:
    app.kubernetes.io/name: neardns-upstream
  # An uninstall keeps this Service, because the daemons need their upstream until they have
  # stopped.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false
  {{- end }}
spec:
  selector:
    {{- include "neardns.dnsSelector" . | nindent 4 }}
  ports:
    - {name: dns, port: 53, targetPort: {{ .Values.dns.targetPort }}, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: {{ .Values.dns.targetPort }}, protocol: TCP}
---
# Lets Prometheus find every node's metrics.
apiVersion: v1
kind: Service
metadata:
  name: neardns
  namespace: {{ .Values.dns.namespace }}
  labels:
    app.kubernetes.io/name: neardns
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # keep scraping a node that has failed open
  selector:
    app.kubernetes.io/name: neardns
  ports:
    - {name: metrics, port: {{ .Values.metricsPorts.neardns }}}
    {{- if not .Values.cilium.enabled }}
    - {name: node-metrics, port: {{ .Values.metricsPorts.node }}}
    {{- end }}
