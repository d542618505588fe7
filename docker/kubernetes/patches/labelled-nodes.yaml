# Runs only on nodes labelled dns-cache=neardns, so that they can be moved one at a time.
- op: add
  path: /spec/template/spec/nodeSelector/dns-cache
  value: neardns
