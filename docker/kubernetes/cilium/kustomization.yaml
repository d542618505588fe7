# This component is for clusters where Cilium translates ClusterIPs. It is not tested on Cilium.
# Read "Cilium" in docs/kubernetes-platforms.md first. If you need allow-host.yaml, apply it before
# this component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - redirect.yaml

patches:
  - {path: node-address.yaml, target: {kind: DaemonSet, name: neardns}}
  - target: {kind: Service, name: neardns}
    patch: |
      - {op: test, path: /spec/ports/1/name, value: node-metrics}
      - {op: remove, path: /spec/ports/1}
