# Leaves the ClusterIP of kube-dns alone, where IPVS or eBPF and not netfilter translates it.
- op: add
  path: /spec/template/spec/initContainers/0/args
  value: [--listen=169.254.20.10]
- op: test
  path: /spec/template/spec/containers/0/args/2
  value: --address=$(KUBE_DNS_SERVICE_HOST)
- op: remove
  path: /spec/template/spec/containers/0/args/2
