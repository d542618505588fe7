apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-with-neardns
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: app-with-neardns
  template:
    metadata:
      labels:
        app.kubernetes.io/name: app-with-neardns
    spec:
      # With any other dnsPolicy, the cluster's nameserver would come before the sidecar.
      dnsPolicy: None
      dnsConfig:
        # The second address is the ClusterIP of kube-dns, which answers while the sidecar restarts.
        nameservers: [127.0.0.1, 10.96.0.10]
        # Replace "default" with the pod's namespace.
        searches: [default.svc.cluster.local, svc.cluster.local, cluster.local]
        options:
          - {name: ndots, value: "5"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10053
        seccompProfile: {type: RuntimeDefault}
        sysctls:
          - {name: net.ipv4.ip_unprivileged_port_start, value: "53"}

      initContainers:
        - name: neardns
          image: neardns
          # This makes neardns a sidecar: it is ready before the containers below start, and is
          # stopped after they have stopped.
          restartPolicy: Always
          startupProbe:
            exec: {command: [neardnsctl, ready]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            exec: {command: [neardnsctl, ready]}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: neardns-config, mountPath: /etc/neardns, readOnly: true}
            - {name: neardns-control, mountPath: /run/neardns}

      containers:
        - name: app
          image: debian:12-slim
          command:
            - sh
            - -c
            - |
              trap 'echo "stopping: $(getent hosts kubernetes.default)"' TERM
              echo "starting: $(getent hosts kubernetes.default)"
              sleep infinity & wait
          securityContext: *unprivileged

      volumes:
        - name: neardns-config
          configMap: {name: neardns-sidecar}
        - name: neardns-control
          emptyDir: {medium: Memory}
