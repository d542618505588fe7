{{- define "neardns.image" -}}
{{- with .Values.image -}}
image: {{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- with .pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
{{- end }}
{{- end }}

{{- /* What every pod of the chart has: the node's network, no API token, and the same nodes. */}}
{{- define "neardns.onNode" -}}
hostNetwork: true
dnsPolicy: Default
automountServiceAccountToken: false
{{- range $key := list "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
{{- if get $.Values $key }}
{{ pick $.Values $key | toYaml }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* The default selector is here because Helm would merge a default in values.yaml into the
user's labels. */}}
{{- define "neardns.dnsSelector" -}}
{{ .Values.dns.selector | default (dict "k8s-app" "kube-dns") | toYaml }}
{{- end }}

{{- define "neardns.upstreamService" -}}
{{ ternary "kube-dns-upstream" "neardns-upstream" .Values.kustomize }}
{{- end }}

{{- /* Takes a Service's name, and gives the variable in which the kubelet puts its ClusterIP. */}}
{{- define "neardns.variable" -}}
{{ upper . | replace "-" "_" }}_SERVICE_HOST
{{- end }}

{{- /* The variables that may hold an address of the DNS Service, as a JSON list. */}}
{{- define "neardns.dnsVariables" -}}
{{- $variables := list }}
{{- range compact (list .Values.dns.service) | default (list "kube-dns" "coredns" "rke2-coredns-rke2-coredns") }}
{{- $variables = append $variables (include "neardns.variable" .) }}
{{- end }}
{{- if .Values.kustomize }}
{{- $variables = append $variables "KUBE_DNS_SECOND_IP" }}
{{- end }}
{{- toJson $variables }}
{{- end }}

{{- /* The addresses to intercept, as a JSON list of flags for neardns-node. */}}
{{- define "neardns.addressFlags" -}}
{{- $flags := list }}
{{- range .Values.localAddresses }}
{{- $flags = append $flags (printf "--address=%s" .) }}
{{- end }}
{{- if .Values.dns.intercept }}
{{- range include "neardns.dnsVariables" . | fromJsonArray }}
{{- $flags = append $flags (printf "--address=$(%s)" .) }}
{{- end }}
{{- range .Values.dns.clusterIPs }}
{{- $flags = append $flags (printf "--address=%s" .) }}
{{- end }}
{{- end }}
{{- if not $flags }}
{{- fail "dns.intercept is false and localAddresses is empty, so there is no address to serve" }}
{{- end }}
{{- toJson $flags }}
{{- end }}

{{- define "neardns.probeFlag" -}}
--probe=kubernetes.default.svc.{{ .Values.dns.domain }}
{{- end }}

{{- /* The volume mounts of the container in which neardns-node learns the pods' names. */}}
{{- define "neardns.namesMounts" -}}
- {name: cni-results, mountPath: /var/lib/cni/results, readOnly: true}
- {name: pod-names, mountPath: /run/neardns/pods}
{{- end }}
