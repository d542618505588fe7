# docs/kubernetes.md is the runbook.

image:
  # The image that you built and pushed.
  repository: neardns
  # By default, the chart's appVersion. A digest outranks it.
  tag: ""
  digest: ""
  pullPolicy: ""
  # Names of Secrets in dns.namespace.
  pullSecrets: []

# The cluster's own DNS.
dns:
  # The pods run here too, whatever the release's namespace is.
  namespace: kube-system
  # The Service's name. By default: kube-dns, coredns and rke2-coredns-rke2-coredns, if they exist.
  service: ""
  # The labels of its pods. By default, {k8s-app: kube-dns}.
  selector: {}
  # The port on which those pods listen.
  targetPort: 53
  # Its addresses. The pods find the first by themselves, so list them only for a dual-stack Service
  # or for networkPolicy.
  clusterIPs: []
  # With false, only localAddresses are served, and nothing fails open.
  intercept: true
  domain: cluster.local

# Further addresses, of either family, on which every node answers. Not with cilium.enabled.
localAddresses: [169.254.20.10]

# Who is asked for names outside the cluster: "cluster" for its DNS, so that its Corefile applies, or
# "node" for the servers in the node's resolv.conf. An `upstream` under `settings` outranks both.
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
# output of `neardnsctl import --helm`: ${KUBE_DNS_UPSTREAM_SERVICE_HOST} stands for the chart's own Service.
extraConfig: ""

# Intercept on nodes that have both IPVS and Calico. Calico applies no egress policy to those
# queries, so a pod that is denied DNS can then resolve names.
ignoreEgressPolicy: false

networkPolicy:
  # Lets pods whose egress is limited use the cache. Each namespace maps to a pod selector, where {}
  # is every pod. Select only pods that another policy limits: any other is left with only DNS.
  #   shop: {matchLabels: {egress: limited}}
  namespaces: {}

# Has Cilium redirect the Service, in the place of neardns-node. This has not been run on Cilium.
cilium:
  enabled: false
  # The pods' address ranges. Other machines can reach the node's address, so keep them narrow.
  podRanges: []
  # The names of the ports in the DNS Service.
  portNames: {udp: dns, tcp: dns-tcp}
  # Needed if any pod's egress is limited. Leave out pods that must have no DNS, and those under DNS
  # or toFQDNs rules.
  allowHost:
    enabled: false
    # It must be given. {matchLabels: {}} is every pod.
    endpointSelector: {}
  pauseImage: registry.k8s.io/pause:3.10

# Directories of the node. Each is created if it is missing.
hostPaths:
  # The CNI's result cache, from which neardns learns the pods' names. It is mounted read-only. With
  # "", pods are known only by their addresses.
  cniResults: /var/lib/cni/results
  # Keeps the cache, and what `neardnsctl block` and `pin` have set, when a pod is deleted or the node
  # reboots. With "", they outlast only a rollout or the restart of a container.
  state: /var/lib/neardns-daemonset

resources:
  neardns:
    requests: {cpu: 25m, memory: 64Mi}
    limits: {memory: 160Mi}
  node:
    requests: {cpu: 5m, memory: 8Mi}
    limits: {memory: 128Mi}

# Which nodes run it.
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

# Ports on the node's address. NodeLocal DNSCache has the same, so change them if it stays.
metricsPorts: {neardns: 9253, node: 9353}

# For the Prometheus operator. `labels` are those by which your Prometheus selects such objects.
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

# The node on which `helm test` runs the doctor. By default, any that runs neardns.
doctor:
  nodeName: ""

# Only for docker/helm/generate: gives the names and the ConfigMap that docker/kubernetes has.
kustomize: false
