# Made from docker/helm/neardns by ./dev manifests. You may edit your own copy.
# This idle pod stands in for the daemon in the redirect policy. The daemon's own pod cannot declare
# the ports: they would be host ports, and a rollout could not start a second pod beside the first.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: neardns-redirect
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
      hostNetwork: true
      dnsPolicy: Default
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
        - name: ports
          image: registry.k8s.io/pause:3.10
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
          # On the host's network, this reaches whichever daemon serves the node.
          readinessProbe:
            httpGet: {path: /readyz, port: 9253}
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
---
# Cilium sends the DNS Service's traffic to the address and declared ports of a ready
# neardns-redirect pod on the same node. While there is no such pod, the traffic goes to the
# Service's own pods.
apiVersion: cilium.io/v2
kind: CiliumLocalRedirectPolicy
metadata:
  name: neardns
spec:
  redirectFrontend:
    serviceMatcher:
      namespace: kube-system
      serviceName: kube-dns
      # Here and below, the ports must have the names that they have in that Service.
      toPorts:
        - {name: dns, port: "53", protocol: UDP}
        - {name: dns-tcp, port: "53", protocol: TCP}
  redirectBackend:
    localEndpointSelector:
      matchLabels:
        app.kubernetes.io/name: neardns-redirect
    toPorts:
      - {name: dns, port: "53", protocol: UDP}
      - {name: dns-tcp, port: "53", protocol: TCP}
