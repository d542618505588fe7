#!/bin/bash
# What whoever is on call does with the kubectl plugin: look into the past, block a name, pin one.
: "${checkout:?}"

plugin() {
    PATH=$checkout/kubectl:$PATH kubectl neardns --time-limit 120 "$@"
}

# has_no_address NAME: getent exits 2 for that, and kubectl exits 1 for its own failures.
has_no_address() {
    local status=0
    kubectl exec app -- getent ahostsv4 "$1" &>/dev/null || status=$?
    ((status == 2))
}

# is_listed POD: whether neardns-node still gives that name to an address.
is_listed() {
    [[ $(on_node 'cat /run/neardns-daemonset/pods/names') = *" $1"* ]]
}

# The lookup is the first thing that the pod's only container does.
expect_history_of_deleted_pod() {
    local history
    kubectl run brief --image localhost/app:1 --restart Never \
        --command -- getent ahostsv4 brief.example. >/dev/null
    kubectl wait pod/brief --for jsonpath='{.status.phase}'=Succeeded --timeout 3m >/dev/null
    kubectl delete pod brief >/dev/null
    eventually 30 not is_listed default/brief || fail "the deleted pod's address keeps its name"
    is_listed default/app || fail "a pod from before the install has no name"
    [[ $(on_node 'stat -c %a /run/neardns-daemonset/pods/names') = 640 ]] ||
        fail "other users of the node can read the pods' names"

    resolves other.example. 192.0.2.1 || fail "an outside name"
    history=$(ctl history --pod default/brief) || fail "history"
    echo "$history"
    grep 'brief\.example' <<<"$history" | grep -q 192.0.2.1 || fail "the pod's lookup is missing"
    [[ $history != *other.example* ]] || fail "it has another pod's lookup"
    [[ $(plugin --all-nodes history --pod default/brief) = *brief.example* ]] ||
        fail "the plugin does not find the deleted pod"
}

# expect_remedies NODES...: the plugin's options. Each name is in the cache beforehand.
expect_remedies() {
    resolves bad.example. 192.0.2.1 || fail "a name that is not yet blocked"
    resolves db.example. 192.0.2.1 || fail "a name that is not yet pinned"
    plugin "$@" block bad.example || fail "block, with $*"
    plugin "$@" pin db.example 192.0.2.77 --for 1h || fail "pin, with $*"
    expect_overrides "with $*"
}

# expect_overrides WHEN
expect_overrides() {
    has_no_address bad.example. || fail "the name is not blocked $1"
    resolves db.example. 192.0.2.77 || fail "the name is not pinned $1"
}

undo_remedies() {
    plugin --all-nodes unblock bad.example
    plugin --all-nodes unpin db.example
}

check_oncall() {
    apply
    settle
    expect_history_of_deleted_pod

    expect_remedies --all-nodes
    undo_remedies
    expect_remedies --pod default/app

    # The next pod starts only once this one has gone, so there is no hand-over.
    uninstall
    eventually 120 has_pods 0 || fail "the pod is left"
    apply
    settle
    expect_overrides "by a new pod"
    plugin --all-nodes overrides

    undo_remedies
    resolves bad.example. 192.0.2.1 || fail "the name is still blocked"
    resolves db.example. 192.0.2.1 || fail "the name is still pinned"
}
