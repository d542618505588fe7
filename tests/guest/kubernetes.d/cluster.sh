#!/bin/bash
# Sourced in $work, in a private network namespace: starts a one-node cluster and talks to it.
# The control plane runs natively, which is many times quicker; the node is the guest.

export KUBECONFIG=$PWD/node/kubeconfig KUBECACHEDIR=$PWD/control/cache

# eventually SECONDS COMMAND...
eventually() {
    local deadline=$((SECONDS + $1))
    until "${@:2}" &>/dev/null; do
        ((SECONDS < deadline)) || { "${@:2}"; return; }
        sleep 1
    done
}

# on_node SCRIPT: runs it in the guest, and gives its output and status.
on_node() {
    local shell reply
    exec {shell}<>/dev/tcp/10.9.0.2/2323
    printf 'bash -ec %q </dev/null 2>&1; echo "status $?"; exit\n' "$1" >&$shell
    reply=$(cat <&$shell)
    exec {shell}>&-
    printf %s "${reply%status *}"
    [[ $reply = *'status 0' ]]
}

start_network() {
    ip link set lo up
    ip tuntap add tap0 mode tap
    ip address add 10.9.0.1/24 dev tap0
    ip address add fd00:9::1/64 dev tap0 nodad
    ip link set tap0 up
    ip route add 10.244.0.0/24 via 10.9.0.2
}

start_control_plane() {
    local token
    token=$(openssl rand -hex 16)
    echo "$token,admin,1,system:masters" >control/tokens
    openssl genrsa -out control/accounts.key
    {
        kubectl config set-cluster rig --server https://10.9.0.1:6443 --insecure-skip-tls-verify
        kubectl config set-credentials admin --token "$token"
        kubectl config set-context rig --cluster rig --user admin
        kubectl config use-context rig
    } >/dev/null

    etcd --data-dir control/etcd --unsafe-no-fsync 2>control/etcd.log &
    kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address 10.9.0.1 \
        --cert-dir control --token-auth-file control/tokens --authorization-mode RBAC \
        --service-cluster-ip-range 10.96.0.0/16,fd00:96::/112 \
        --kubelet-preferred-address-types InternalIP --service-account-issuer rig \
        --service-account-{,signing-}key-file=control/accounts.key 2>control/apiserver.log &
    eventually 180 kubectl get --raw /readyz

    # An emulated node can be late without being lost.
    kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
        --root-ca-file control/apiserver.crt --node-monitor-grace-period 10m \
        2>control/controller-manager.log &
    kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false 2>control/scheduler.log &
}

# start_cluster FILES SECONDS: it lasts that long, or as long as the PID namespace.
start_cluster() {
    mkdir control
    start_network
    guest_boot node "$2" tap,ifname=tap0,script=no,model=virtio-net-pci &
    coredns -conf "$1/Corefile.outside" &>control/outside.log &
    start_control_plane

    kubectl wait --for create node/node1 --timeout 10m
    kubectl wait --for condition=Ready node/node1 --timeout 5m
    kubectl apply -f "$1/cluster.yaml"
    kubectl wait --for condition=Ready pod --all --all-namespaces --timeout 5m
}
