# The daemon answers on the node's address, which other machines can reach too.
- op: add
  path: /spec/template/spec/initContainers/0/args
  value:
    # Put your pods' address range in the next flag, and repeat the flag if there are several
    # ranges. The daemon does not start until you have done so.
    - --allow=POD_RANGE
    - --allow=$(NODE_IP)
    - --listen=$(NODE_IP)
    # No query arrives on the ClusterIP. Listing it lets the daemon recognise its own address in the
    # node's resolv.conf.
    - --listen=$(KUBE_DNS_SERVICE_HOST)

# Cilium does the redirecting, so neardns-node only gives the daemon the pods' names.
- {op: replace, path: /spec/template/spec/containers/0/name, value: names}
- {op: replace, path: /spec/template/spec/containers/0/args, value: [names]}
- {op: remove, path: /spec/template/spec/containers/0/env}
- {op: remove, path: /spec/template/spec/containers/0/readinessProbe}
- {op: remove, path: /spec/template/spec/containers/0/securityContext/capabilities/add}
- {op: test, path: /spec/template/spec/containers/0/volumeMounts/0/name, value: xtables-lock}
- {op: remove, path: /spec/template/spec/containers/0/volumeMounts/0}
- {op: test, path: /spec/template/spec/volumes/4/name, value: xtables-lock}
- {op: remove, path: /spec/template/spec/volumes/4}

# The daemon becomes an ordinary container.
- {op: remove, path: /spec/template/spec/initContainers/0/restartPolicy}
- {op: move, from: /spec/template/spec/initContainers/0, path: /spec/template/spec/containers/0}
- {op: remove, path: /spec/template/spec/initContainers}
