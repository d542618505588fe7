#!/bin/bash
# What must hold on the cluster. "install" comes first, and the others leave the DaemonSet as they
# found it, until "delete". "move" starts from a node without one.
: "${checkout:?}"

# shellcheck disable=SC2034 # It is for whoever sources this.
all_checks=(install rollout wrong_upstream kube_dns_configmap sigkill sigstop pause sidecar delete
    move)

kube_dns=10.96.0.10 link_local=169.254.20.10 node_ip=10.9.0.2
web=web.default.svc.cluster.local

fail() {
    echo "FAILED: $*" >&2
    system get pods -o wide >&2
    system logs -l app.kubernetes.io/name=neardns --all-containers --prefix --tail 20 >&2
    exit 1
}

system() {
    kubectl --namespace kube-system "$@"
}

# resolves NAME ADDRESS: by getaddrinfo, in the pod that was there before neardns.
resolves() {
    [[ $(kubectl exec app -- getent ahostsv4 "$1") = "$2 "* ]]
}

# metric PORT NAME
metric() {
    curl --silent --fail --noproxy '*' --max-time 10 "http://$node_ip:$1/metrics" |
        awk -v name="$2" '$1 == name { print $2 }'
}

# intercepting 0|1
intercepting() {
    [[ $(metric 9353 neardns_node_intercepting) = "$1" ]]
}

# cached NAME: only a query that went through the daemon puts a name there.
cached() {
    local entries
    entries=$(system exec "$(pods)" -c neardns -- neardnsctl show --json "$1") || fail "show $1"
    [[ $entries = *"\"$1.\""* ]]
}

# through_daemon NAME ADDRESS
through_daemon() {
    resolves "$1." "$2" && cached "$1"
}

pods() {
    system get pods -l app.kubernetes.io/name=neardns -o name
}

has_pods() {
    [[ $(pods | wc -l) = "$1" ]]
}

settle() {
    system rollout status daemonset/neardns --timeout 5m >/dev/null || fail "the rollout is stuck"
    eventually 120 has_pods 1 || fail "an old pod is left"
    eventually 60 intercepting 1 || fail "traffic is not intercepted"
}

# apply [SED_SCRIPT]: the shipped manifests for a dual-stack cluster, after an edit.
apply() {
    rm -rf manifests
    cp -r "$checkout/docker/kubernetes" manifests
    sed -i "/dual-stack/s/^#//; ${1:-}" manifests/{kustomization.yaml,neardns.conf}
    kubectl apply -k manifests >/dev/null
}

# start_load SERVER: the pod asks for a Service, an outside name, and names that nobody has cached.
start_load() {
    load_server=$1
    rm -f load.{in,out}
    mkfifo load.{in,out}
    kubectl exec -i app -- lookups "$1" $web 10.96.0.80 www.example 192.0.2.1 \
        '*.example' 192.0.2.1 <load.in >load.out &
    exec {load_in}>load.in {load_out}<load.out
    read -r _ <&"$load_out"
    sleep 1
}

# end_load WHAT [MAX_OUTAGE_MS]: without a limit, no query may be lost.
end_load() {
    local sent lost outage_ms
    exec {load_in}>&-
    read -r sent lost outage_ms <&"$load_out" || fail "the load did not finish"
    exec {load_out}<&-
    echo "$1: lost $lost of $sent queries to $load_server; longest outage $outage_ms ms"
    ((sent > 50 && outage_ms <= ${2:-0})) || fail "the limit is ${2:-0} ms"
}

# What neardns could have changed on the node, without what pods and kube-proxy change.
node_state() {
    on_node '{ ip -brief address; ip route show table all; ip rule; ip -6 rule; } | grep -v veth
        nft list tables | sort
        nft list ruleset 2>/dev/null | grep -e neardns -e notrack || true
        ss -Hlntu "( sport 53 or sport 9253 or sport 9353 )"
        pidof neardnsd neardns-node || true'
}

check_install() {
    eventually 60 resolves web 10.96.0.80 || fail "the cluster's own DNS does not work"
    node_state >node-before

    start_load $kube_dns
    apply
    settle
    end_load install

    resolves web 10.96.0.80 || fail "a Service"
    through_daemon kubernetes.default.svc.cluster.local 10.96.0.1 || fail "a Service's full name"
    through_daemon first.example 192.0.2.1 || fail "an outside name"
    [[ $(kubectl exec app -- getent hosts 10.96.0.80) = *$web ]] || fail "a reverse lookup"

    local server before
    for server in $kube_dns $link_local fd00:96::a; do
        before=$(metric 9253 neardns_misses_total)
        start_load "$server"
        sleep 2
        end_load "at rest"
        (($(metric 9253 neardns_misses_total) > before + 20)) || fail "$server is not intercepted"
        [[ $(on_node "dig +short +tcp @$server $web") = 10.96.0.80 ]] || fail "TCP to $server"
    done
}

# expect_ttl SECONDS: a new name's TTL shows which settings are in force.
expect_ttl() {
    local ttl
    read -r _ ttl _ < <(on_node "dig +noall +answer @$kube_dns ttl$RANDOM.example")
    ((ttl <= $1 && ttl > $1 - 5)) || fail "the TTL is $ttl, not $1"
}

check_rollout() {
    through_daemon kept.example 192.0.2.1 || fail "an outside name"

    start_load $kube_dns
    apply 's/^max-ttl = 30s/max-ttl = 20s/'
    settle
    end_load rollout
    expect_ttl 20

    # Nothing stands behind this address, so here failing open cannot hide a gap.
    start_load $link_local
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

    start_load $link_local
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

    start_load $kube_dns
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
        start_load $kube_dns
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
        start_load $kube_dns
        signal STOP "$programs"
        # The limit and then a query's timeout, so that no answer after SIGCONT shortens the outage.
        sleep 9
        signal CONT "$programs"
        end_load "SIGSTOP of $programs" 3000
        settle
    done
}

check_pause() {
    start_load $kube_dns
    system exec "$(pods)" -c node -- neardns-node pause
    eventually 10 intercepting 0 || fail "still intercepting"
    resolves paused.example. 192.0.2.1 || fail "an outside name, while paused"
    ! cached paused.example || fail "the daemon was asked while paused"
    system exec "$(pods)" -c node -- neardns-node resume
    settle
    end_load "pause and resume"

    through_daemon flushed.example 192.0.2.1 || fail "an outside name, once resumed"
    system exec "$(pods)" -- neardnsctl flush flushed.example
    ! cached flushed.example || fail "the name was not flushed"
}

# The example looks a name up first thing, and again when it is told to stop. Its second nameserver
# is taken away, so that only the sidecar can have answered.
check_sidecar() {
    local pod
    kubectl label namespace default pod-security.kubernetes.io/enforce=restricted &>/dev/null
    kubectl kustomize "$checkout/docker/kubernetes/sidecar" |
        sed 's|debian:12-slim|localhost/app:1|; /^ *- 10.96.0.10$/d' | kubectl apply -f - >/dev/null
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
}

check_delete() {
    start_load $kube_dns
    system delete daemonset neardns --cascade=foreground >/dev/null
    kubectl delete -k manifests --ignore-not-found >/dev/null
    expect_clean_node
    end_load delete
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
    ! resolves web 10.96.0.80 2>/dev/null || fail "the leftover rules do no harm"

    apply '/labelled-nodes/s/^#//'
    sleep 5
    has_pods 0 || fail "a pod on a node without the label"
    kubectl label node node1 dns-cache=neardns >/dev/null
    eventually 60 has_pods 1 || fail "no pod on the labelled node"
    settle
    through_daemon moved.example 192.0.2.1 || fail "an outside name"

    start_load $kube_dns
    kubectl label node node1 dns-cache=none --overwrite >/dev/null
    expect_clean_node
    end_load "moving back"
}

check_shell() {
    export -f on_node eventually
    bash
}
