{{- if .Values.cilium.enabled }}
{{- $ports := .Values.cilium.portNames }}
# Cilium sends the DNS Service's traffic to the address and declared ports of a ready
# neardns-redirect pod on the same node. While there is no such pod, the traffic goes to the
# Service's own pods.
apiVersion: cilium.io/v2
kind: CiliumLocalRedirectPolicy
metadata:
  name: neardns
  namespace: {{ .Values.dns.namespace }}
spec:
  redirectFrontend:
    serviceMatcher:
      namespace: {{ .Values.dns.namespace }}
      serviceName: {{ .Values.dns.service | default "kube-dns" }}
      # Here and below, the ports must have the names that they have in that Service.
      toPorts:
        - {name: {{ $ports.udp }}, port: "53", protocol: UDP}
        - {name: {{ $ports.tcp }}, port: "53", protocol: TCP}
  redirectBackend:
    localEndpointSelector:
      matchLabels:
        app.kubernetes.io/name: neardns-redirect
    toPorts:
      - {name: {{ $ports.udp }}, port: "53", protocol: UDP}
      - {name: {{ $ports.tcp }}, port: "53", protocol: TCP}
---
# This idle pod stands in for the daemon in the redirect policy. The daemon's own pod cannot declare
# the ports: they would be host ports, and a rollout could not start a second pod beside the first.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: neardns-redirect
  namespace: {{ .Values.dns.namespace }}
  labels:
    app.kubernetes.io/name: neardns-redirect
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: neardns-redirect
  template:
    metadata:
      labels:
        app.kubernetes.io/name: neardns-redirect
    spec:
      {{- include "neardns.onNode" . | nindent 6 }}
      containers:
        - name: ports
          image: {{ .Values.cilium.pauseImage }}
          ports:
            - {name: {{ $ports.udp }}, containerPort: 53, protocol: UDP}
            - {name: {{ $ports.tcp }}, containerPort: 53, protocol: TCP}
          # On the host's network, this reaches whichever daemon serves the node.
          readinessProbe:
            httpGet: {path: /readyz, port: {{ .Values.metricsPorts.neardns }}}
            periodSeconds: 1
            failureThreshold: 2
          resources:
            requests: {cpu: 1m, memory: 4Mi}
            limits: {memory: 32Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10053
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
{{- end }}
