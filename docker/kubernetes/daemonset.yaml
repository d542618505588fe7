# Made from docker/helm/neardns by ./dev manifests. You may edit your own copy.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: neardns
  labels:
    app.kubernetes.io/name: neardns
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: neardns
  # A new pod starts beside the old pod, and takes over its sockets and cache. The old pod stands by
  # for minReadySeconds, and serves again if the new pod fails.
  updateStrategy:
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  minReadySeconds: 10
  template:
    metadata:
      labels:
        app.kubernetes.io/name: neardns
      annotations:
        kubectl.kubernetes.io/default-container: neardns
        prometheus.io/port: "9253"
        prometheus.io/scrape: "true"
    spec:
      # No container declares a port. On the node's network it would be a host port, and a rollout
      # could then not start the new pod beside the old pod.
      hostNetwork: true
      dnsPolicy: Default
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      securityContext:
        # Kubernetes gives added capabilities only to user 0. Group 10053 is the image's group
        # neardns, which has access to the control socket.
        runAsUser: 0
        runAsGroup: 10053
        seccompProfile: {type: RuntimeDefault}

      initContainers:
        - name: neardns
          image: neardns:0.1.0
          # The daemon is a sidecar, so that it starts before the container "node" intercepts
          # traffic, and stops after that container has stopped.
          restartPolicy: Always
          env:
            - &node-ip {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          # Both pods of a rollout share the control socket. With --own, only this pod's daemon
          # counts.
          startupProbe:
            exec: {command: [neardnsctl, ready, --own]}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 30
          # This probe does not use HTTP, so that another program on the metrics port cannot make
          # the kubelet restart a healthy daemon.
          livenessProbe:
            exec: {command: [neardnsctl, ready]}
            timeoutSeconds: 5
            terminationGracePeriodSeconds: 5
          # The kernel cache's maps, of up to 20 MiB, and the history count as this container's memory.
          resources:
            limits:
              memory: 160Mi
            requests:
              cpu: 25m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              # The daemon keeps only NET_BIND_SERVICE. While it starts, it needs the next four to
              # read the saved cache and become the user neardns, and the last three to load the
              # kernel cache.
              add: [NET_BIND_SERVICE, CHOWN, DAC_OVERRIDE, SETGID, SETUID, BPF, PERFMON, NET_ADMIN]
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/neardns, readOnly: true}
            - {name: kube-dns, mountPath: /etc/kube-dns, readOnly: true}
            - {name: control, mountPath: /run/neardns}
            - {name: state, mountPath: /var/lib/neardns}

      containers:
        - name: node
          image: neardns:0.1.0
          command: [neardns-node]
          # An address whose variable is not set is skipped. Kustomize patches rely on this order.
          args:
            - run
            - --address=169.254.20.10
            - --address=$(KUBE_DNS_SERVICE_HOST)
            - --probe=kubernetes.default.svc.cluster.local
            - --http=[$(NODE_IP)]:9353
            - --address=$(COREDNS_SERVICE_HOST)
            - --address=$(RKE2_COREDNS_RKE2_COREDNS_SERVICE_HOST)
            - --address=$(KUBE_DNS_SECOND_IP)
          env:
            - *node-ip
          readinessProbe:
            exec: {command: [neardns-node, ready]}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 5m
              memory: 8Mi
          securityContext:
            allowPrivilegeEscalation: false
            # NET_RAW and the xtables lock are needed to change a firewall that uses legacy
            # iptables.
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: xtables-lock, mountPath: /run/xtables.lock}
            - {name: cni-results, mountPath: /var/lib/cni/results, readOnly: true}
            - {name: pod-names, mountPath: /run/neardns/pods}

      volumes:
        - name: config
          configMap: {name: neardns}
        - name: kube-dns
          configMap: {name: kube-dns, optional: true}
        # Holds the control socket, through which a new pod's daemon finds the old pod's daemon.
        - name: control
          hostPath: {path: /run/neardns-daemonset, type: DirectoryOrCreate}
        # Keeps the cache, and what `neardnsctl block` and `pin` have set, over a restart.
        - name: state
          hostPath: {path: /var/lib/neardns-daemonset, type: DirectoryOrCreate}
        - name: xtables-lock
          hostPath: {path: /run/xtables.lock, type: FileOrCreate}
        # Where the container runtime records each pod's name and addresses.
        - name: cni-results
          hostPath: {path: /var/lib/cni/results, type: DirectoryOrCreate}
        # Where neardns-node lists the pods' names. The daemon sees this inside the volume
        # "control".
        - name: pod-names
          hostPath: {path: /run/neardns-daemonset/pods, type: DirectoryOrCreate}
