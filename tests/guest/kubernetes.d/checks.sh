#!/bin/bash
# What must hold on the cluster.
: "${checkout:?}" "${kube_dns:?}" "${kube_dns6:?}" "${link_local:?}" "${web:?}"
declare sent lost # set by end_lookups

# "install" comes first, and the others leave the DaemonSet as they found it, until "delete". Those
# after it start from a node without one.
all_checks=(install idle kernel_answers corefile policy nodelocal_elsewhere rollout wrong_upstream
    kube_dns_configmap sigkill sigstop pause oncall upstream_service sidecar delete
    service_name link_local_only helm helm_coredns helm_wrong_upstream move)

# Release 0.1.0 cannot intercept the ClusterIP under IPVS.
[[ ! -d previous ]] || under_ipvs || all_checks+=(upgrade)

check_install() {
    eventually 60 resolves web 10.96.0.80 || fail "the cluster's own DNS does not work"
    node_state >node-before

    start_load "$kube_dns"
    apply
    settle
    end_load install

    resolves web 10.96.0.80 || fail "a Service"
    through_daemon kubernetes.default.svc.cluster.local 10.96.0.1 || fail "a Service's full name"
    through_daemon first.example 192.0.2.1 || fail "an outside name"
    [[ $(kubectl exec app -- getent hosts 10.96.0.80) = *$web ]] || fail "a reverse lookup"

    local server
    for server in $kube_dns $link_local $kube_dns6; do
        serves "$server" || fail "$server is not intercepted"
        [[ $(on_node "dig +short +tcp @$server $web") = 10.96.0.80 ]] || fail "TCP to $server"
    done
}

# neardns-node probes the daemon several times a second, and here nobody else asks.
check_idle() {
    local before
    ctl trace --count 1 >trace.log &
    before=$(metric 9253 neardns_queries_total)
    [[ $(ctl top --count 2) != *cluster.local* ]] || fail "the probe is in top"
    (($(metric 9253 neardns_queries_total) == ${before:?})) || fail "the probe is counted"

    eventually 30 ends_trace $! || fail "the trace shows nothing"
    grep -q traced.example trace.log || fail "the trace begins with $(<trace.log)"
}

# ends_trace PID
ends_trace() {
    resolves traced.example. 192.0.2.1 && ! kill -0 "$1"
}

# kernel_hits_reach COUNT
kernel_hits_reach() {
    (($(metric 9253 neardns_kernel_hits_total) >= $1))
}

expect_kernel_answers() {
    local server before hits
    for server in $kube_dns $link_local $kube_dns6; do
        before=$(metric 9253 neardns_kernel_hits_total)
        start_lookups app "$server" "$web" 10.96.0.80
        sleep 3
        end_load "one name"
        eventually 5 kernel_hits_reach $((before + sent * 9 / 10)) || true
        hits=$(($(metric 9253 neardns_kernel_hits_total) - before))
        echo "the kernel answered $hits"
        ((hits >= sent * 9 / 10 && hits <= sent)) || fail "that is not what the pod asked"
    done
}

check_kernel_answers() {
    expect_kernel_answers
    if [[ $(on_node 'uname -r') = 6.1.* ]]; then
        [[ $(system logs "$(pods)" -c neardns | grep -c 'needs Linux 6.6') = 1 ]] ||
            fail "the log must say once that the second stage is missing"
    fi
}

# The node's nameserver would give another address.
check_corefile() {
    through_daemon registry.example 192.0.2.4 || fail "a name from the hosts plugin"
}

# pod_ip NAMESPACE POD
pod_ip() {
    kubectl --namespace "$1" get pod "$2" -o jsonpath='{.status.podIP}'
}

# limit_egress ADDRESS: it may reach only the kube-dns pod, as under the usual NetworkPolicy. IPVS
# translates a ClusterIP after the input hook, so there a policy must judge it on its way out.
limit_egress() {
    local services=
    ! under_ipvs || services='ip daddr 10.96.0.0/16 accept;'
    on_node "nft 'table ip egress {
        chain judge { ip saddr $1 ip daddr != $(pod_ip kube-system coredns) drop; }
        chain input { type filter hook input priority 0; $services jump judge; }
        chain forward { type filter hook forward priority 0; jump judge; }
        chain output { type filter hook output priority 0; jump judge; }
    }'"
}

# left_to_service ADDRESS
left_to_service() {
    [[ $(metric 9353 "neardns_node_left_to_service{source=\"$1\"}") = 1 ]]
}

check_policy() {
    local limited
    limited=$(pod_ip default limited)
    limit_egress "$limited"
    trap 'on_node "nft delete table ip egress"' EXIT

    start_load "$kube_dns"
    start_load "$kube_dns" limited
    sleep 3
    end_lookups "the limited pod"
    ((lost <= 1)) || fail "it may lose only one"
    end_load "its neighbour"
    [[ $(kubectl exec limited -- getent hosts web) = '10.96.0.80 '* ]] || fail "a Service"
    through_daemon neighbour.example 192.0.2.1 || fail "the neighbour has lost the cache"

    # Under IPVS, the policy lets the query reach the daemon, and drops only the kernel's copy.
    if ! under_ipvs; then
        left_to_service "$limited" || fail "the metric does not name $limited"
        status_says "pods_left_to_service.*$limited" || fail "status does not name $limited"
        system exec "$(pods)" -c node -- neardns-node resume
    fi
    eventually 10 not left_to_service "$limited" || fail "$limited is left to the Service"
}

check_nodelocal_elsewhere() {
    on_node 'ip link add nodelocaldns type dummy; ip address add 169.254.25.10 dev nodelocaldns'
    sleep 11 # two of neardns-node's checks
    intercepting 1 || fail "interception stopped"
    on_node 'ip link delete nodelocaldns' || fail "the interface was removed"
}

# expect_ttl SECONDS: a new name's TTL shows which settings are in force.
expect_ttl() {
    local ttl
    read -r _ ttl _ < <(on_node "dig +noall +answer @$kube_dns ttl$RANDOM.example")
    ((ttl <= $1 && ttl > $1 - 5)) || fail "the TTL is $ttl, not $1"
}

check_rollout() {
    through_daemon kept.example 192.0.2.1 || fail "an outside name"

    start_load "$kube_dns"
    apply 's/^max-ttl = 30s/max-ttl = 20s/'
    settle
    end_load rollout
    expect_ttl 20

    # Nothing stands behind this address, so here failing open cannot hide a gap.
    start_load "$link_local"
    system rollout undo daemonset/neardns >/dev/null
    settle
    end_load undo
    expect_ttl 30

    cached kept.example || fail "the cache was not passed on"
}

logged() {
    [[ $(system logs -l app.kubernetes.io/name=neardns -c neardns --tail 20) = *"$1"* ]]
}

check_wrong_upstream() {
    local serving
    serving=$(pods)

    start_load "$link_local"
    apply '/^zone "cluster.local"/,/^}/s/upstream = .*/upstream = {"10.9.0.1:5399"}/'
    eventually 180 logged "not taking over: zone cluster.local" || fail "the new pod did not refuse"
    ! system rollout status daemonset/neardns --timeout 15s &>/dev/null || fail "it rolled out"
    intercepting 1 || fail "interception stopped"
    system rollout undo daemonset/neardns >/dev/null
    settle
    end_load "a wrong upstream, and its undo"

    [[ $(pods) = "$serving" ]] || fail "the pod that served was replaced"
    apply
}

# set_kube_dns [KEY=VALUE...]
set_kube_dns() {
    system create configmap kube-dns --dry-run=client -o yaml "${@/#/--from-literal=}" |
        system apply -f - >/dev/null
}

restarts() {
    system get "$(pods)" -o jsonpath='{.metadata.name} {..restartCount}'
}

check_kube_dns_configmap() {
    local before
    before=$(restarts)
    resolves db.corp.example. 192.0.2.1 || fail "a name that has no stub domain yet"

    start_load "$kube_dns"
    set_kube_dns 'stubDomains={"corp.example": ["10.9.0.1:5302"]}'
    eventually 120 resolves db.corp.example. 192.0.2.2 || fail "a new stub domain"
    set_kube_dns 'stubDomains={"corp.example": ["10.9.0.1:5303"]}'
    eventually 120 resolves db.corp.example. 192.0.2.3 || fail "a changed stub domain"
    end_load "edits of stubDomains"

    set_kube_dns 'upstreamNameservers=["10.9.0.1:5302"]'
    eventually 120 resolves www.example. 192.0.2.2 || fail "upstreamNameservers"
    set_kube_dns
    eventually 120 resolves www.example. 192.0.2.1 || fail "the node's nameserver again"
    [[ $(restarts) = "$before" ]] || fail "the daemon restarted"
}

# signal SIGNAL PROGRAMS
signal() {
    on_node "kill -$1 \$(pidof $2)" || fail "no process to signal"
}

check_sigkill() {
    local programs
    for programs in 'neardnsd neardns-node' neardnsd; do
        start_load "$kube_dns"
        signal KILL "$programs"
        sleep 3
        eventually 120 intercepting 1 || fail "interception did not resume"
        end_load "SIGKILL of $programs" 1000
        settle
    done
}

check_sigstop() {
    local programs
    for programs in 'neardnsd neardns-node' neardnsd; do
        start_load "$kube_dns"
        signal STOP "$programs"
        # The limit and then a query's timeout, so that no answer after SIGCONT shortens the outage.
        sleep 9
        signal CONT "$programs"
        end_load "SIGSTOP of $programs" 3000
        settle
    done
}

check_pause() {
    start_load "$kube_dns"
    system exec "$(pods)" -c node -- neardns-node pause
    eventually 10 intercepting 0 || fail "still intercepting"
    resolves paused.example. 192.0.2.1 || fail "an outside name, while paused"
    ! cached paused.example || fail "the daemon was asked while paused"
    status_says no_pods_served || fail "status does not say that no pod is served"
    system exec "$(pods)" -c node -- neardns-node resume
    settle
    end_load "pause and resume"

    through_daemon flushed.example 192.0.2.1 || fail "an outside name, once resumed"
    ! status_says no_pods_served || fail "status still says that no pod is served"
    ctl flush flushed.example
    ! cached flushed.example || fail "the name was not flushed"
}

# The Service comes back with another address, which only a new pod is told.
check_upstream_service() {
    start_load "$kube_dns"
    system delete service kube-dns-upstream >/dev/null
    eventually 60 intercepting 0 || fail "still intercepting"
    sleep 3
    end_load "kube-dns-upstream is deleted" 5000

    start_load "$kube_dns"
    apply
    sleep 3
    system rollout restart daemonset/neardns >/dev/null
    settle
    end_load "it is created again, and the pods restarted"
    through_daemon restored.example 192.0.2.1 || fail "an outside name"
}

# The example looks a name up first thing, and again when it is told to stop. Its second nameserver
# is taken away, so that only the sidecar can have answered.
check_sidecar() {
    local pod
    kubectl label namespace default pod-security.kubernetes.io/enforce=restricted &>/dev/null
    kubectl kustomize "$checkout/docker/kubernetes/sidecar" |
        sed 's|debian:12-slim|localhost/app:1|; s|image: neardns|image: localhost/neardns|
            /^ *- 10.96.0.10$/d' | kubectl apply -f - >/dev/null
    kubectl rollout status deployment/app-with-neardns --timeout 3m >/dev/null || fail "no sidecar"
    pod=$(kubectl get pods -l app.kubernetes.io/name=app-with-neardns -o name)

    kubectl logs --follow "$pod" -c app >sidecar.log &
    [[ $(kubectl exec "$pod" -c app -- getent hosts side.example) = '192.0.2.1 '* ]] ||
        fail "an outside name through the sidecar"
    kubectl delete deployment app-with-neardns --cascade=foreground >/dev/null
    wait $!
    [[ $(head -n 1 sidecar.log) = 'starting: 10.96.0.1 '* ]] || fail "the first lookup"
    [[ $(tail -n 1 sidecar.log) = 'stopping: 10.96.0.1 '* ]] || fail "the last lookup"
}

expect_clean_node() {
    eventually 120 has_pods 0 || fail "the pod is left"
    node_state | diff node-before - || fail "the node is not as it was"
    resolves web 10.96.0.80 || fail "a Service, without neardns"

    # Otherwise a later check could find a name in the cache that this install had saved.
    on_node 'rm -rf /var/lib/neardns-daemonset'
}

check_delete() {
    start_load "$kube_dns"
    uninstall
    expect_clean_node
    end_load delete
}

forwards_to_kube_dns() {
    kubectl exec app -- sh -c 'RES_OPTIONS="timeout:1 attempts:1" getent ahostsv4 www.example.'
}

# rename_service OLD NEW
rename_service() {
    system get service "$1" -o yaml | sed "s/^  name: $1\$/  name: $2/" >service.yaml
    system delete service "$1" >/dev/null
    # kube-proxy may act on the deletion seconds later, when the next step has begun.
    eventually 60 not forwards_to_kube_dns || fail "kube-proxy keeps the deleted Service"
    system create -f service.yaml >/dev/null
    eventually 60 resolves web 10.96.0.80 || fail "kube-proxy has not caught up"
}

check_service_name() {
    rename_service kube-dns coredns
    trap 'uninstall; rename_service coredns kube-dns' EXIT
    apply
    settle
    through_daemon renamed.example 192.0.2.1 || fail "an outside name"
}

# apply adds the dual-stack patch.
check_link_local_only() {
    trap uninstall EXIT
    apply '/link-local-only/s/^#//'
    settle
    serves "$link_local" || fail "$link_local is not served"
    ! serves "$kube_dns" || fail "$kube_dns is intercepted"
    ! serves "$kube_dns6" || fail "$kube_dns6 is intercepted"
}

# The runbook's labels, on a node where NodeLocal DNSCache was killed and its rules break DNS.
check_move() {
    # iptables never removes a table that it has made.
    on_node 'iptables -t raw -P PREROUTING ACCEPT'
    node_state >node-before
    on_node "ip link add nodelocaldns type dummy
        for address in $link_local $kube_dns; do
            ip address add \$address dev nodelocaldns
            for chain in PREROUTING OUTPUT; do
                iptables -t raw -I \$chain -p udp -d \$address --dport 53 -j NOTRACK \
                    -m comment --comment 'NodeLocal DNS Cache: skip conntrack'
            done
        done"
    # IPVS does not need conntrack.
    under_ipvs || ! resolves web 10.96.0.80 2>/dev/null || fail "the leftover rules do no harm"

    apply '/labelled-nodes/s/^#//'
    sleep 5
    has_pods 0 || fail "a pod on a node without the label"
    kubectl label node node1 dns-cache=neardns >/dev/null
    eventually 60 has_pods 1 || fail "no pod on the labelled node"
    settle
    through_daemon moved.example 192.0.2.1 || fail "an outside name"

    start_load "$kube_dns"
    kubectl label node node1 dns-cache=none --overwrite >/dev/null
    expect_clean_node
    end_load "moving back"
}

# An upgrade from 0.1.0 changes the server for outside names, which rightly drops their entries. So the
# name that must be kept is the cluster's, and one for which neither the load nor the probe asks.
kept_in_upgrade=kube-dns-upstream.kube-system.svc.cluster.local

# roll WHAT IMAGE COMMAND...: the command starts a rollout to that image, which may lose no query.
roll() {
    start_load "$kube_dns"
    start_load "$link_local"
    "${@:3}" >/dev/null
    settle
    end_load "$1"
    end_load "$1"
    [[ $(system get "$(pods)" -o jsonpath='{.spec.containers[0].image}') = "$2" ]] ||
        fail "the pod does not run $2"
    cached "$kept_in_upgrade" || fail "the cache was not passed on"
}

# From an earlier release, with its own manifests, and back.
check_upgrade() {
    trap uninstall EXIT
    sed -i '/dual-stack/s/^#//; s|newName: .*}|newName: localhost/neardns, newTag: previous}|' \
        previous/kustomization.yaml
    kubectl apply -k previous >/dev/null
    settle
    on_node "dig @$link_local $kept_in_upgrade" >/dev/null

    roll upgrade localhost/neardns:0.1.0 apply
    expect_kernel_answers
    roll "going back" localhost/neardns:previous system rollout undo daemonset/neardns
    serves "$link_local" || fail "the earlier release does not serve"
}

check_shell() {
    export -f on_node eventually
    bash
}
