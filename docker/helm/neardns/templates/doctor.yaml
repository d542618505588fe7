apiVersion: v1
kind: Pod
metadata:
  name: neardns-doctor
  namespace: {{ .Values.dns.namespace }}
  labels:
    app.kubernetes.io/name: neardns-doctor
  annotations:
    # The pod stays until the next `helm test`, so that its log can be read.
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "neardns.onNode" . | nindent 2 }}
  {{- with .Values.doctor.nodeName }}
  nodeName: {{ quote . }}
  {{- end }}
  containers:
    - name: doctor
      {{- include "neardns.image" . | nindent 6 }}
      command: [neardns-node]
      args:
        - doctor
        - --installed
        {{- include "neardns.addressFlags" . | fromJsonArray | toYaml | nindent 8 }}
        - {{ include "neardns.probeFlag" . }}
        {{- if .Values.ignoreEgressPolicy }}
        - --ignore-egress-policy
        {{- end }}
      resources:
        {{- toYaml .Values.resources.node | nindent 8 }}
      securityContext:
        runAsUser: 0
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW]}
        readOnlyRootFilesystem: true
        seccompProfile: {type: RuntimeDefault}
