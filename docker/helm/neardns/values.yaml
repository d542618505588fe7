# The chart's values. docs/kubernetes.md explains how to install and operate neardns.

image:
  # The image that you built and pushed.
  repository: neardns
  # The tag defaults to the chart's appVersion. If a digest is given, the tag is ignored.
  tag: ""
  digest: ""
  pullPolicy: ""
  # Names of Secrets in dns.namespace.
  pullSecrets: []

# The cluster's own DNS.
dns:
  # The DNS Service's namespace. The neardns pods run there too, whatever the release's namespace
  # is.
  namespace: kube-system
  # The DNS Service's name. By default, neardns intercepts whichever of kube-dns, coredns and
  # rke2-coredns-rke2-coredns exist.
  service: ""
  # The labels of the DNS Service's pods. By default, {k8s-app: kube-dns}.
  selector: {}
  # The port on which those pods listen.
  targetPort: 53
  # The DNS Service's ClusterIPs. neardns finds the first by itself, so list them only if the
  # Service is dual-stack or if you use networkPolicy.
  clusterIPs: []
  # Whether to intercept the ClusterIPs. With false, neardns serves only localAddresses, and cannot
  # fail open to the DNS Service.
  intercept: true
  domain: cluster.local

# Further IPv4 or IPv6 addresses on which every node answers. They are ignored with cilium.enabled.
localAddresses: [169.254.20.10]

# Where names outside the cluster are sent. With "cluster", they go to the cluster's DNS, so that
# its Corefile applies. With "node", they go to the servers in the node's resolv.conf. An `upstream`
# under `settings` takes precedence over both.
outsideNames: cluster

# Top-level settings of neardns.conf(5). Raise resources.neardns along with cache-size and
# history-size.
settings:
  cache-size: 32M
  max-ttl: 30s

# Zone sections. Those for dns.domain and the reverse zones are merged into the chart's own.
#   corp.example: {upstream: [10.0.0.1, 10.0.0.2], tcp: true}
zones: {}

# Text in the syntax of neardns.conf, whose settings and sections replace those above. It may be the
# output of `neardnsctl import --helm`. In it, ${KUBE_DNS_UPSTREAM_SERVICE_HOST} stands for the
# address of the chart's Service neardns-upstream.
extraConfig: ""

# Intercept on nodes that have both IPVS and Calico. Calico applies no egress policy to those
# queries, so a pod that is denied DNS can then resolve names.
ignoreEgressPolicy: false

networkPolicy:
  # Lets pods whose egress is limited use the cache. Each namespace maps to a pod selector, where {}
  # is every pod. Select only pods whose egress another policy already limits. For any other pod, the
  # added policy would block everything except DNS.
  #   shop: {matchLabels: {egress: limited}}
  namespaces: {}

# Has Cilium redirect the DNS Service's traffic to the daemon, instead of neardns-node intercepting
# it. This is not tested on Cilium. See docs/kubernetes-platforms.md.
cilium:
  enabled: false
  # The pods' address ranges. Other machines can reach the node's address, so keep them narrow.
  podRanges: []
  # The names of the ports in the DNS Service.
  portNames: {udp: dns, tcp: dns-tcp}
  # Adds a Cilium policy that lets pods send DNS queries to their node. You need it if any pod's
  # egress is limited. Do not select pods that must have no DNS, or pods under DNS or toFQDNs rules.
  allowHost:
    enabled: false
    # The pods that the policy applies to. It is required, and {matchLabels: {}} selects every pod.
    endpointSelector: {}
  pauseImage: registry.k8s.io/pause:3.10

# Directories of the node. Each is created if it is missing.
hostPaths:
  # The CNI's result cache, from which neardns learns the pods' names. It is mounted read-only. With
  # "", pods are known only by their addresses.
  cniResults: /var/lib/cni/results
  # Keeps the cache, and what `neardnsctl block` and `pin` have set, when a pod is deleted or the
  # node reboots. With "", the cache, blocks and pins survive only a rollout or a container's
  # restart.
  state: /var/lib/neardns-daemonset

resources:
  neardns:
    requests: {cpu: 25m, memory: 64Mi}
    limits: {memory: 160Mi}
  node:
    requests: {cpu: 5m, memory: 8Mi}
    limits: {memory: 128Mi}

# Which nodes run neardns.
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations:
  - operator: Exists

priorityClassName: system-node-critical
# How many nodes a rollout changes at a time.
maxSurge: 10%
podLabels: {}
podAnnotations:
  prometheus.io/scrape: "true"

# The metrics ports on the node's address. NodeLocal DNSCache uses the same ports, so change these
# if both caches run on a node.
metricsPorts: {neardns: 9253, node: 9353}

# Objects for the Prometheus operator. Set `labels` to the labels by which your Prometheus selects
# ServiceMonitors and PrometheusRules.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  # Also record the metrics under CoreDNS's names, for dashboards made for NodeLocal DNSCache.
  corednsNames: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  # By default, dns.namespace.
  namespace: ""
  labels: {grafana_dashboard: "1"}

# The node on which `helm test` runs `neardns-node doctor`. By default, any node that runs neardns.
doctor:
  nodeName: ""

# Leave this false. docker/helm/generate sets it to render the files in docker/kubernetes, which
# have a ConfigMap for the settings and another name for the upstream Service.
kustomize: false
