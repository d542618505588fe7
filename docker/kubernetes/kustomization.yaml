# Runs neardns on every node. docs/kubernetes.md explains how to install and operate it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system

resources:
  - services.yaml
  - daemonset.yaml

# The ConfigMap's name includes a hash of its content. A change of settings therefore causes a
# rollout, which stops at the first node where it fails and can be undone.
configMapGenerator:
  - name: neardns
    files: [neardns.conf]

# Name the image that you built from docker/Dockerfile and pushed. An overlay can instead set
# `images` for the name neardns, as long as newName stays as it is here.
images:
  - {name: neardns, newName: neardns, newTag: 0.1.0}

components:
#  - cilium

patches:
#  - {path: patches/labelled-nodes.yaml, target: {kind: DaemonSet}}
#  - {path: patches/dual-stack.yaml, target: {kind: DaemonSet}}
#  - {path: patches/link-local-only.yaml, target: {kind: DaemonSet}}
#  - {path: patches/ignore-egress-policy.yaml, target: {kind: DaemonSet}}
