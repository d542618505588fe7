# Made from docker/helm/neardns by ./dev manifests. You may edit your own copy.
# To Cilium, a redirected query goes to the entity "host", which no pod selector or ipBlock matches.
# This policy lets pods whose egress is limited send such queries. It needs Cilium 1.16.
apiVersion: cilium.io/v2
kind: CiliumClusterwideNetworkPolicy
metadata:
  name: neardns
spec:
  # {} selects every pod. Leave out pods that must have no DNS. Also leave out pods under DNS or
  # toFQDNs rules, because this policy would let their queries bypass Cilium's DNS proxy.
  endpointSelector: {}
  # A pod that no other policy selects keeps all of its egress.
  enableDefaultDeny: {egress: false, ingress: false}
  egress:
    - toEntities: [host]
      toPorts:
        - ports:
            - {port: "53", protocol: UDP}
            - {port: "53", protocol: TCP}
