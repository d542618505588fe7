{{- /* Takes a list of strings, and gives it in the syntax of neardns.conf. */}}
{{- define "neardns.list" -}}
{ {{- range $i, $item := . }}{{ if $i }}, {{ end }}{{ quote $item }}{{ end -}} }
{{- end }}

{{- /* Takes a map, and gives a "name = value" line for each entry. */}}
{{- define "neardns.assignments" -}}
{{- range $name, $value := . }}
{{- if kindIs "slice" $value }}
{{ $name }} = {{ include "neardns.list" $value }}
{{- else if and (kindIs "string" $value) (regexMatch "^\\w+$" (toString $value)) }}
{{ $name }} = {{ $value }}
{{- else if kindIs "string" $value }}
{{ $name }} = {{ quote $value }}
{{- else }}
{{ $name }} = {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Under Cilium, queries come to the node's address. The ClusterIPs are then listed only
so that the daemon recognises its own address in the node's resolv.conf. */}}
{{- define "neardns.listen" -}}
{{- $addresses := ternary (list "${NODE_IP}") .Values.localAddresses .Values.cilium.enabled }}
{{- if .Values.dns.intercept }}
{{- /* If the user has named the Service, its variable must be set, so it gets no ":-". */}}
{{- $fallback := ternary ":-" "" (empty .Values.dns.service) }}
{{- range include "neardns.dnsVariables" . | fromJsonArray }}
{{- $addresses = append $addresses (printf "${%s%s}" . $fallback) }}
{{- end }}
{{- $addresses = concat $addresses .Values.dns.clusterIPs }}
{{- end -}}
listen = {{ include "neardns.list" $addresses | replace ", " ",\n          " }}
{{- end }}

{{- define "neardns.conf" -}}
{{- $clusterDNS := list (printf "${%s}" (include "neardns.variable" (include "neardns.upstreamService" .))) -}}
# The DaemonSet's settings. See neardns.conf(5).
# The kubelet sets the *_SERVICE_HOST variables to the ClusterIPs of {{ .Values.dns.namespace }}'s Services.

# A variable that is written with ":-" is skipped if it is not set.
{{ include "neardns.listen" . }}
{{ if .Values.cilium.enabled }}
{{- if not .Values.cilium.podRanges }}
{{- fail "cilium.podRanges must list the pods' address ranges: the daemon serves only those" }}
{{- end }}
allow = {{ include "neardns.list" (append .Values.cilium.podRanges "${NODE_IP}") }}
{{- else }}
# Serve every client: pods may have addresses in any range, and other machines have no route to the
# addresses above.
allow = {"0.0.0.0/0", "::/0"}
{{- end }}

http = "[${NODE_IP}]:{{ .Values.metricsPorts.neardns }}"
state-dir = "/var/lib/neardns"
{{- if eq .Values.outsideNames "cluster" }}

# All names go to the cluster's DNS, so that its Corefile applies. Without this line, outside names
# go to the servers in the node's resolv.conf.
cluster-dns = {{ include "neardns.list" $clusterDNS }}
{{- end }}

# The kube-dns ConfigMap is mounted here. Its stubDomains apply, and if it has upstreamNameservers,
# outside names go to those servers.
kube-dns-dir = "/etc/kube-dns"

# The container's memory limit must leave room for the cache.
{{- include "neardns.assignments" .Values.settings }}

# The cluster's domain and the reverse zones always go to the cluster's DNS. Denials in the
# cluster's domain are cached only briefly, because operators poll for the names of pods that they
# have just created.
{{- $zones := dict
    .Values.dns.domain (dict "upstream" $clusterDNS "kubernetes" true "max-negative-ttl" "5s")
    "in-addr.arpa" (dict "upstream" $clusterDNS)
    "ip6.arpa" (dict "upstream" $clusterDNS) }}
{{- range $name, $settings := mergeOverwrite $zones .Values.zones }}

zone {{ quote $name }} {
{{- include "neardns.assignments" $settings | replace "\n" "\n    " }}
}
{{- end }}
{{- end }}
