{{- range $namespace, $podSelector := .Values.networkPolicy.namespaces }}
{{- if $.Values.cilium.enabled }}
{{- fail "under Cilium, a NetworkPolicy cannot allow queries to the node; use cilium.allowHost instead of networkPolicy.namespaces" }}
{{- else if and $.Values.dns.intercept (not $.Values.dns.clusterIPs) }}
{{- fail "networkPolicy.namespaces needs dns.clusterIPs, the addresses of the DNS Service" }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-neardns
  namespace: {{ quote $namespace }}
  labels:
    app.kubernetes.io/name: neardns
spec:
  podSelector: {{ toJson $podSelector }}
  policyTypes: [Egress]
  egress:
    - to:
        {{- range concat $.Values.dns.clusterIPs $.Values.localAddresses }}
        - ipBlock: {cidr: "{{ . }}/{{ ternary 128 32 (contains ":" .) }}"}
        {{- end }}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    # The cluster's DNS pods answer whenever neardns does not.
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Values.dns.namespace }}}
          podSelector:
            matchLabels:
              {{- include "neardns.dnsSelector" $ | nindent 14 }}
      ports:
        - {port: {{ $.Values.dns.targetPort }}, protocol: UDP}
        - {port: {{ $.Values.dns.targetPort }}, protocol: TCP}
{{- end }}
