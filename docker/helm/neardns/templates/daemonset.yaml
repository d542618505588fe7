apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: neardns
  namespace: {{ .Values.dns.namespace }}
  labels:
    app.kubernetes.io/name: neardns
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: neardns
  # A new pod starts beside the old pod, and takes over its sockets and cache. The old pod stands by
  # for minReadySeconds, and serves again if the new pod fails.
  updateStrategy:
    rollingUpdate: {maxSurge: {{ .Values.maxSurge }}, maxUnavailable: 0}
  minReadySeconds: 10
  template:
    metadata:
      labels:
        app.kubernetes.io/name: neardns
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        kubectl.kubernetes.io/default-container: neardns
        prometheus.io/port: "{{ .Values.metricsPorts.neardns }}"
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if not .Values.kustomize }}
        # The settings are annotations of the pod, so that they change only in a rollout. An edit of
        # a ConfigMap would reach all nodes at once, and Helm would delete a replaced ConfigMap
        # while old pods still use it.
        neardns.conf: |
          {{- include "neardns.conf" . | nindent 10 }}
        {{- if regexMatch (ternary "(?im)^\\s*(listen|http|allow)\\s*=" "(?im)^\\s*(listen|http)\\s*=" .Values.cilium.enabled) .Values.extraConfig }}
        {{- fail "extraConfig must not replace listen or http, nor allow under Cilium; use `neardnsctl import --helm`" }}
        {{- end }}
        extra.conf: {{ .Values.extraConfig | replace "KUBE_DNS_UPSTREAM_" "NEARDNS_UPSTREAM_" | quote }}
        {{- end }}
    spec:
      # No container declares a port. On the node's network it would be a host port, and a rollout
      # could then not start the new pod beside the old pod.
      {{- include "neardns.onNode" . | nindent 6 }}
      securityContext:
        # Kubernetes gives added capabilities only to user 0. Group 10053 is the image's group
        # neardns, which has access to the control socket.
        runAsUser: 0
        runAsGroup: 10053
        seccompProfile: {type: RuntimeDefault}

      {{ ternary "containers" "initContainers" .Values.cilium.enabled }}:
        - name: neardns
          {{- include "neardns.image" . | nindent 10 }}
          {{- if not .Values.cilium.enabled }}
          # The daemon is a sidecar, so that it starts before the container "node" intercepts
          # traffic, and stops after that container has stopped.
          restartPolicy: Always
          {{- else if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          # When the pod is deleted, keep serving until Cilium has stopped redirecting.
          lifecycle: {preStop: {sleep: {seconds: 10}}}
          {{- end }}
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
            {{- toYaml .Values.resources.neardns | nindent 12 }}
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
      {{- if not .Values.cilium.enabled }}

      containers:
        - name: node
          {{- include "neardns.image" . | nindent 10 }}
          command: [neardns-node]
          # An address whose variable is not set is skipped. Kustomize patches rely on this order.
          args:
            - run
            {{- $addresses := include "neardns.addressFlags" . | fromJsonArray }}
            {{- $split := min 2 (len $addresses) }}
            {{- range slice $addresses 0 $split }}
            - {{ toYaml . }}
            {{- end }}
            - {{ include "neardns.probeFlag" . }}
            - --http=[$(NODE_IP)]:{{ .Values.metricsPorts.node }}
            {{- range slice $addresses $split }}
            - {{ toYaml . }}
            {{- end }}
            {{- if .Values.ignoreEgressPolicy }}
            - --ignore-egress-policy
            {{- end }}
          env:
            - *node-ip
          readinessProbe:
            exec: {command: [neardns-node, ready]}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources.node | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            # NET_RAW and the xtables lock are needed to change a firewall that uses legacy
            # iptables.
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: xtables-lock, mountPath: /run/xtables.lock}
            {{- if .Values.hostPaths.cniResults }}
            {{- include "neardns.namesMounts" . | nindent 12 }}
            {{- end }}
      {{- else if .Values.hostPaths.cniResults }}

        # Gives the daemon the pods' names. It needs user 0 to read them, and no capability.
        - name: names
          {{- include "neardns.image" . | nindent 10 }}
          command: [neardns-node]
          args: [names]
          resources:
            {{- toYaml .Values.resources.node | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            {{- include "neardns.namesMounts" . | nindent 12 }}
      {{- end }}

      volumes:
        - name: config
          {{- if .Values.kustomize }}
          configMap: {name: neardns}
          {{- else }}
          downwardAPI:
            items:
              - {path: neardns.conf, fieldRef: {fieldPath: "metadata.annotations['neardns.conf']"}}
              - {path: conf.d/extra.conf, fieldRef: {fieldPath: "metadata.annotations['extra.conf']"}}
          {{- end }}
        - name: kube-dns
          configMap: {name: kube-dns, optional: true}
        # Holds the control socket, through which a new pod's daemon finds the old pod's daemon.
        - name: control
          hostPath: {path: /run/neardns-daemonset, type: DirectoryOrCreate}
        # Keeps the cache, and what `neardnsctl block` and `pin` have set, over a restart.
        - name: state
          {{- with .Values.hostPaths.state }}
          hostPath: {path: {{ . }}, type: DirectoryOrCreate}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- if not .Values.cilium.enabled }}
        - name: xtables-lock
          hostPath: {path: /run/xtables.lock, type: FileOrCreate}
        {{- end }}
        {{- with .Values.hostPaths.cniResults }}
        # Where the container runtime records each pod's name and addresses.
        - name: cni-results
          hostPath: {path: {{ . }}, type: DirectoryOrCreate}
        # Where neardns-node lists the pods' names. The daemon sees this inside the volume
        # "control".
        - name: pod-names
          hostPath: {path: /run/neardns-daemonset/pods, type: DirectoryOrCreate}
        {{- end }}
