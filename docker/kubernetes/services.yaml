# Made from docker/helm/neardns by ./dev manifests. You may edit your own copy.
# A second ClusterIP for the cluster's DNS pods. The daemon forwards to it, because the ClusterIP of
# kube-dns is intercepted and would lead back to the daemon.
apiVersion: v1
kind: Service
metadata:
  name: kube-dns-upstream
  # NodeLocal DNSCache uses the same Service.
  labels:
    k8s-app: kube-dns
spec:
  selector:
    k8s-app: kube-dns
  ports:
    - {name: dns, port: 53, targetPort: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: 53, protocol: TCP}
---
# Lets Prometheus find every node's metrics.
apiVersion: v1
kind: Service
metadata:
  name: neardns
  labels:
    app.kubernetes.io/name: neardns
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # keep scraping a node that has failed open
  selector:
    app.kubernetes.io/name: neardns
  ports:
    - {name: metrics, port: 9253}
    - {name: node-metrics, port: 9353}
