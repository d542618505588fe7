# Also intercepts the second ClusterIP of kube-dns. The kubelet puts only the first in a pod's
# environment, so replace the address below with the output of
#   kubectl -n kube-system get service kube-dns -o jsonpath='{.spec.clusterIPs[1]}'
- op: add
  path: /spec/template/spec/initContainers/0/env/-
  value: &second {name: KUBE_DNS_SECOND_IP, value: "fd00:96::a"}
- op: add
  path: /spec/template/spec/containers/0/env/-
  value: *second
